import { constants } from 'node:os';
import { sensitiveIn } from './outputs';
import { runProcess, type Exit, type Invocation } from './process';
import { MARK, StandIn } from './stand-in';

export interface Unit {
  /** Terragrunt itself. */
  program: string;
  /** A folder for the stand-in and what it records. */
  dir: string;
  engineOutput: string;
}

export interface UnitExit extends Exit {
  /** Where Terragrunt started the engine. Unset if it never did. */
  workingDir?: string;
  /** The engine's `-var` and `-var-file` arguments, with those of `extra_arguments`. */
  variableArgs: string[];
  /** The sensitive outputs of its dependencies. As inputs they are no longer marked so. */
  secrets: string[];
}

export const TERRAGRUNT_ENV = {
  TG_NON_INTERACTIVE: 'true',
  TG_NO_COLOR: 'true',
  TG_NO_TIPS: 'true',
  TG_NO_AUTO_RETRY: 'true',
  TG_LOG_FORMAT: 'json',
  TG_LOG_LEVEL: 'info',
};

/**
 * Runs one engine command through Terragrunt. That forwards a signal only after 15 s and kills the engine at 30 s, may
 * retry or ignore an error, and hides how the engine ended. So it is given a stand-in for the engine.
 */
export async function runThroughTerragrunt(invocation: Invocation, unit: Unit): Promise<UnitExit> {
  const [command] = invocation.args;
  const standIn = new StandIn(unit.dir, invocation.program);
  await standIn.write(unit.engineOutput);
  const exit = await runProcess({
    ...invocation,
    program: unit.program,
    // Its own init would undo ours, which may have pointed the backend elsewhere.
    args: ['run', ...(command === 'init' ? [] : ['--no-auto-init']), '--', ...marked(invocation.args)],
    env: { ...invocation.env, ...TERRAGRUNT_ENV, TG_TF_PATH: standIn.path },
    findEngine: () => standIn.findEngine(),
  });
  const { workingDir, status, args, dependencyOutputs } = await standIn.witnessed();
  const seen = { workingDir, variableArgs: variablesIn(args), secrets: dependencyOutputs.flatMap(sensitiveIn) };
  if (workingDir === undefined) return { ...seen, code: exit.signal ? null : 1, signal: exit.signal };
  if (!(status <= 128)) return { ...seen, code: null, signal: signalOf(status - 128) };
  // A hook can fail after the engine has succeeded. A crash keeps its own code, because 1 says that state was saved.
  const succeeded = status === 0 || (status === 2 && command === 'plan');
  return { ...seen, code: succeeded && status !== exit.code ? 1 : status, signal: null };
}

/** After the command's words, and before any plan file. */
function marked(args: string[]): string[] {
  const words = args[0] === 'state' || args[0] === 'workspace' ? 2 : 1;
  return args.toSpliced(words, 0, MARK);
}

/** Each as one word, which Terragrunt cannot take for a plan file. */
function variablesIn(args: string[]): string[] {
  return args.flatMap((arg, index) => {
    const [, name, joined] = /^--?(var|var-file)(=|$)/.exec(arg) ?? [];
    return name === undefined ? [] : [joined ? arg : `${arg}=${args[index + 1] ?? ''}`];
  });
}

function signalOf(number: number): NodeJS.Signals {
  const [name = 'SIGKILL'] = Object.entries(constants.signals).find(([, value]) => value === number) ?? [];
  return name as NodeJS.Signals;
}
