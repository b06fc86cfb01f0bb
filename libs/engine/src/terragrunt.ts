import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { constants } from 'node:os';
import { basename, join } from 'node:path';
import { shellQuoted } from '@terrapulse/api/reasons';
import { runProcess, type Exit, type Invocation } from './process';

export interface Unit {
  /** Terragrunt itself. */
  program: string;
  /** A folder for the stand-in and what it records. */
  dir: string;
  /** Where the engine's own output goes. Terragrunt never sees it. */
  engineOutput: string;
}

export interface UnitExit extends Exit {
  /** Where Terragrunt started the engine. Unset if it never did. */
  workingDir?: string;
}

/** Tells our command from those that Terragrunt runs for itself, such as reading a dependency. */
const MARK = '-terrapulse';

export const TERRAGRUNT_ENV = {
  TG_NON_INTERACTIVE: 'true',
  TG_NO_COLOR: 'true',
  TG_NO_TIPS: 'true',
  TG_NO_AUTO_RETRY: 'true',
  TG_LOG_FORMAT: 'json',
  TG_LOG_LEVEL: 'info',
};

/**
 * Runs one engine command through Terragrunt, with a script standing in for the engine. Terragrunt forwards a signal
 * only after 15 s and kills the engine at 30 s, may retry or ignore an error, and hides how the engine ended. So the
 * script records the engine's pid, folder and exit, and lets it start only once.
 */
export async function runThroughTerragrunt(invocation: Invocation, unit: Unit): Promise<UnitExit> {
  const files = {
    script: join(unit.dir, basename(invocation.program)),
    started: join(unit.dir, 'started'),
    ended: join(unit.dir, 'ended'),
  };
  await rm(unit.dir, { recursive: true, force: true });
  await mkdir(unit.dir, { recursive: true });
  await writeFile(files.script, standIn(invocation.program, unit.engineOutput, files), { mode: 0o700 });
  const exit = await runProcess({
    ...invocation,
    program: unit.program,
    // Its own init would undo ours, which may have pointed the backend elsewhere.
    args: ['run', ...(invocation.args[0] === 'init' ? [] : ['--no-auto-init']), '--', ...marked(invocation.args)],
    env: { ...invocation.env, ...TERRAGRUNT_ENV, TG_TF_PATH: files.script },
    findEngine: () => engineOf(files),
  });
  const read = (file: string): Promise<string> => readFile(file, 'utf8').catch(() => '');
  const workingDir = /^\d+ (.+)\n$/s.exec(await read(files.started))?.[1];
  if (workingDir === undefined) return { code: exit.signal ? null : 1, signal: exit.signal };
  const status = parseInt(await read(files.ended));
  if (!(status <= 128)) return { code: null, signal: signalOf(status - 128), workingDir };
  // A hook can fail after the engine has succeeded. A crash keeps its own code, because 1 says that state was saved.
  const succeeded = status === 0 || (status === 2 && invocation.args[0] === 'plan');
  return { code: succeeded && status !== exit.code ? 1 : status, signal: null, workingDir };
}

/** After the command's words, and before any plan file. */
function marked(args: string[]): string[] {
  const words = args[0] === 'state' || args[0] === 'workspace' ? 2 : 1;
  return args.toSpliced(words, 0, MARK);
}

function standIn(engine: string, output: string, files: { started: string; ended: string }): string {
  // dash drops variables such as TF_VAR_a-b from the environment. bash and busybox keep them.
  const shell = existsSync('/bin/bash') ? '/bin/bash' : '/bin/sh';
  return `#!${shell}
ours=
for arg; do shift; if [ "$arg" = ${MARK} ]; then ours=1; else set -- "$@" "$arg"; fi; done
[ -n "$ours" ] || exec ${shellQuoted(engine)} "$@"
set -C
${shell} -C -c 'echo "$$ $PWD" > "$0" && exec "$@"' ${shellQuoted(files.started)} ${shellQuoted(engine)} "$@" >> ${shellQuoted(output)} 2>&1
status=$?
echo $status > ${shellQuoted(files.ended)}
exit $status
`;
}

/** Writing the record first makes sure that an engine which has not started never does. */
function engineOf({ started, ended }: { started: string; ended: string }): number | 'starting' | undefined {
  try {
    writeFileSync(started, '', { flag: 'wx' });
    return undefined;
  } catch {
    if (existsSync(ended) || !existsSync(started)) return undefined;
    return parseInt(readFileSync(started, 'utf8')) || 'starting';
  }
}

function signalOf(number: number): NodeJS.Signals {
  const [name = 'SIGKILL'] = Object.entries(constants.signals).find(([, value]) => value === number) ?? [];
  return name as NodeJS.Signals;
}
