import { readFile, rm } from 'node:fs/promises';
import { join, posix, resolve } from 'node:path';
import {
  describeDiagnostic,
  errorsInText,
  errorOfTerragrunt,
  variablesLabel,
  type Diagnostic,
} from '../output/diagnostics';
import { parseLine, type EngineEvent } from '../output/events';
import { otherWorkspaceError, runThroughTerragrunt, TERRAGRUNT_ENV } from '../terragrunt/run';
import { withFlags, type EngineRelease } from './capabilities';
import { cliArgsFor } from './cli-args';
import type { Program } from './locate';
import { runProcess, type Exit, type Invocation } from './process';
import { unitEnvironment, variableFlags, type EngineSetup } from './setup';

export interface RunnerOptions {
  binary: Program;
  /** Set if the Stack is a Terragrunt unit. Commands then run through Terragrunt. */
  terragrunt?: Program;
  /**
   * True if the Stack asks Terrapulse to store its state (Managed state). The engine must then use the `local` backend,
   * whatever backend the module declares.
   */
  forcesLocalBackend: boolean;
  sourceDir: string;
  /** A folder outside the source, for the engine's output. */
  scratchDir: string;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
  onEvent: (event: EngineEvent) => void;
  onLog: (text: string) => void;
  onProcess: Invocation['onProcess'];
}

export interface CommandResult extends Exit {
  errors: Diagnostic[];
  /** The last lines of output that were not JSON, such as a panic. */
  text: string[];
}

export type Captured = CommandResult & { output: string };

const KEPT_LINES = 200;
/**
 * The file for an apply's output. It is separate from the other commands' output file, so that a later command cannot
 * overwrite it. The apply's output is the only record of which changes the apply started to make.
 */
const APPLY_OUTPUT = 'apply.out';
/**
 * These environment variables are not passed on, because they would point the engine at a state other than the Stack's.
 */
export const IGNORED_VARIABLES = ['TF_WORKSPACE', 'TF_DATA_DIR'];
/**
 * Turns off the engine's trace log. Use this for a command whose output is parsed: standard error is written to the
 * same file as standard output, so the trace would be mixed into the output.
 */
const NO_TRACING = { TF_LOG: undefined, TF_LOG_CORE: undefined, TF_LOG_PROVIDER: undefined };

const readOutput = (file: string): Promise<string> => readFile(file, 'utf8').catch(() => '');

/** Runs an engine's commands in the right folder and environment, and parses their output. */
export class CommandRunner {
  setup: EngineSetup = { path: '.', env: {}, varFiles: [] };
  /** How many times the engine has been started. */
  spawned = 0;
  /** Unset for the default workspace. */
  protected workspace: string | undefined;
  protected stopPlanBy: Invocation['stopBy'] = 'kill';
  protected readonly options: RunnerOptions;

  constructor(options: RunnerOptions) {
    this.options = options;
  }

  get release(): EngineRelease {
    return { name: this.options.binary.name, version: this.setup.version };
  }

  /** The programs that the commands need: the engine, and Terragrunt for a unit. */
  get programs(): Program[] {
    const { binary, terragrunt } = this.options;
    return terragrunt ? [binary, terragrunt] : [binary];
  }

  /** The folder of the root module or the Terragrunt unit in the source. */
  get rootDir(): string {
    return join(this.options.sourceDir, this.setup.path);
  }

  /**
   * The folder in which the engine runs. Terragrunt may run the engine in a copy of `rootDir`. The copy's path is known
   * only after the first command.
   */
  get moduleDir(): string {
    return this.setup.workingDir ?? this.rootDir;
  }

  get env(): NodeJS.ProcessEnv {
    const given = Object.entries({ ...this.options.env, ...this.setup.env }).filter(
      ([name]) => !IGNORED_VARIABLES.includes(name),
    );
    return {
      ...Object.fromEntries(given),
      TF_IN_AUTOMATION: '1',
      TF_INPUT: '0',
      CHECKPOINT_DISABLE: '1',
      TF_WORKSPACE: this.workspace,
    };
  }

  extendEnv(env: Record<string, string>): void {
    this.setup = { ...this.setup, env: { ...this.setup.env, ...env } };
  }

  noteSecrets(secrets: string[]): void {
    this.setup = { ...this.setup, secrets: [...new Set([...(this.setup.secrets ?? []), ...secrets])] };
  }

  /**
   * Runs a command such as `show` or `output`, and returns its output without logging it, since it may contain secrets.
   * Pass `signal` to use another abort signal than the job's, and `env` to add environment variables.
   */
  async capture(
    args: string[],
    { env, signal }: { env?: Record<string, string>; signal?: AbortSignal } = {},
  ): Promise<Captured> {
    const file = join(this.options.scratchDir, 'captured.out');
    const result = await this.captureTo(file, args, env, signal);
    return { ...result, output: await readOutput(file) };
  }

  /**
   * Like `capture`, but leaves the output in `file`, since the output may be too large for memory. If the command runs
   * through Terragrunt, the variables in `env` are set only for the engine, and not for Terragrunt.
   */
  async captureTo(
    file: string,
    args: string[],
    env: Record<string, string> = {},
    signal = this.options.signal,
  ): Promise<CommandResult> {
    const lines: string[] = [];
    const invocation = { ...this.invocation(args, (line) => lines.push(line), NO_TRACING), signal };
    const direct = this.options.terragrunt === undefined;
    await rm(file, { force: true });
    const exit = await this.run(
      direct ? { ...invocation, outputFile: file, onLine: undefined } : invocation,
      file,
      env,
    );
    return this.captured(exit, exit.code === 0 ? '' : await readOutput(file), lines);
  }

  /**
   * Like `capture`, but runs `program` directly, in the folder `cwd`. To run one of Terragrunt's own commands, pass
   * Terragrunt's path as `program`.
   */
  async captureIn(cwd: string, args: string[], program = this.pathOf(this.options.binary)): Promise<Captured> {
    const lines: string[] = [];
    const env = {
      ...NO_TRACING,
      PWD: cwd,
      ...(this.options.terragrunt && { ...TERRAGRUNT_ENV, TG_TF_PATH: this.pathOf(this.options.binary) }),
    };
    const exit = await runProcess({ ...this.invocation(args, (line) => lines.push(line), env), program, cwd });
    return this.captured(exit, `${lines.join('\n')}\n`, lines);
  }

  /** Reads the output file of an apply that has ended, and emits its events and log lines again. */
  async replayApply(): Promise<void> {
    const { scratchDir, onLog, onEvent } = this.options;
    const output = await readFile(join(scratchDir, APPLY_OUTPUT), 'utf8').catch(() => '');
    this.logCommand('apply');
    for (const line of output.split('\n').filter(Boolean)) {
      const { event, log } = parseLine(line, this.locate);
      if (log !== '') onLog(log);
      onEvent(event);
    }
  }

  /**
   * Runs a short, read-only command of the engine without Terragrunt. The command can run at the same time as another
   * command, because it has its own output file and does not call `onProcess`. Returns undefined if the command fails.
   */
  protected async captureConcurrently(args: string[], env: Record<string, string>): Promise<string | undefined> {
    const outputFile = join(this.options.scratchDir, 'aside.out');
    const invocation = this.invocation(withFlags(args, variableFlags(this, args[0] ?? '')), undefined, {
      ...NO_TRACING,
      ...env,
    });
    const { code } = await runProcess({ ...invocation, outputFile, onProcess: () => undefined });
    return code === 0 ? readFile(outputFile, 'utf8') : undefined;
  }

  /** Returns a program's path: that of the downloaded version if there is one, or else that of the program on PATH. */
  protected pathOf({ name, path }: Program): string {
    return this.setup.downloaded?.[name]?.path ?? path ?? name;
  }

  protected logCommand(command: string): void {
    const { binary, terragrunt, onLog } = this.options;
    onLog(`$ ${terragrunt === undefined ? binary.name : 'terragrunt'} ${command}`);
  }

  /** Runs a command. For each line of output, calls `onLog` with the text and `onEvent` with the parsed event. */
  protected async stream(args: string[], onLog = this.options.onLog): Promise<CommandResult> {
    const errors = new Map<string, Diagnostic>();
    const text: string[] = [];
    let terragruntError: string | undefined;
    let lastTerragruntMessage: string | undefined;
    const spawnedBefore = this.spawned;
    const invocation = this.invocation(args, (line) => {
      const { event, log } = parseLine(line, this.locate);
      if (event.type === 'text' && text.push(log) > KEPT_LINES) text.shift();
      if (event.type === 'version') this.setup = { ...this.setup, version: event.version };
      if (event.type === 'terragrunt') lastTerragruntMessage = event.message;
      if (event.type === 'terragrunt' && event.level === 'error') terragruntError = event.message;
      if (event.type === 'diagnostic' && event.diagnostic.severity === 'error') {
        // Key the errors by their text to drop duplicates, because `init` can report the same error twice.
        errors.set(describeDiagnostic(event.diagnostic), event.diagnostic);
      }
      if (log !== '') onLog(log);
      this.options.onEvent(event);
    });
    const exit = await this.run(invocation, invocation.outputFile);
    // Terragrunt can exit successfully without starting the engine, for example because of an `exclude` block.
    if (this.spawned === spawnedBefore)
      terragruntError ??= `it ended without starting the engine. ${lastTerragruntMessage ?? ''}`;
    const found = errors.size > 0 ? [...errors.values()] : errorsInText(text.join('\n'), this.locate);
    return { ...exit, text, errors: this.orTerragruntError(found, exit, terragruntError) };
  }

  private captured(exit: Exit, output: string, lines: string[]): Captured {
    if (exit.code === 0) return { ...exit, output, errors: [], text: [] };
    const said = lines.map((line) => parseLine(line, this.locate).event).filter((event) => event.type === 'terragrunt');
    const terragruntError = said.findLast(({ level }) => level === 'error')?.message;
    return {
      ...exit,
      output,
      errors: this.orTerragruntError(errorsInText(output, this.locate), exit, terragruntError),
      text: [],
    };
  }

  /**
   * Returns the engine's errors, or Terragrunt's error if the engine gave none. The engine's errors are preferred
   * because, after an engine error, Terragrunt reports only that the engine failed.
   */
  private orTerragruntError(errors: Diagnostic[], { signal }: Exit, terragruntError: string | undefined): Diagnostic[] {
    return errors.length > 0 || signal || terragruntError === undefined
      ? errors
      : [errorOfTerragrunt(terragruntError, this.options.sourceDir)];
  }

  private invocation(args: string[], onLine: Invocation['onLine'], env: NodeJS.ProcessEnv = {}): Invocation {
    const { binary, scratchDir, signal, onProcess } = this.options;
    const applies = args[0] === 'apply';
    const outputFile = join(scratchDir, applies ? APPLY_OUTPUT : 'engine.out');
    const TF_CLI_ARGS = cliArgsFor(this.release, args[0] ?? '', this.env['TF_CLI_ARGS'], args[1]);
    const where = { cwd: this.rootDir, env: { ...this.env, TF_CLI_ARGS, PWD: this.rootDir, ...env } };
    const stopBy = applies ? 'interrupt' : args[0] === 'plan' ? this.stopPlanBy : 'interrupt-then-kill';
    return { program: this.pathOf(binary), args, ...where, outputFile, onLine, onProcess, signal, stopBy };
  }

  private async run(bare: Invocation, engineOutput: string, env: Record<string, string> = {}): Promise<Exit> {
    const { terragrunt, scratchDir, forcesLocalBackend } = this.options;
    const [command = '', subcommand] = bare.args;
    const onProcess: Invocation['onProcess'] = (process) => {
      if (typeof process === 'number') this.spawned++;
      bare.onProcess(process);
    };
    const invocation = { ...bare, args: withFlags(bare.args, variableFlags(this, command, subcommand)), onProcess };
    if (!terragrunt) return runProcess({ ...invocation, env: { ...invocation.env, ...env } });
    const overrides = {
      env: { ...unitEnvironment(this.setup, command), ...env },
      workspace: this.workspace ?? 'default',
      localBackend: forcesLocalBackend && command === 'init',
    };
    const { destroys = false } = this.setup;
    const unit = {
      program: this.pathOf(terragrunt),
      dir: join(scratchDir, 'terragrunt'),
      engineOutput,
      overrides,
      destroys,
    };
    const ended = await runThroughTerragrunt(invocation, unit);
    const { workingDir, otherWorkspace, variableArgs, inputs, secrets, ...exit } = ended;
    if (workingDir === undefined) this.spawned--;
    this.noteSecrets(secrets);
    if (otherWorkspace !== undefined) throw otherWorkspaceError(otherWorkspace, overrides.workspace);
    this.setup = {
      ...this.setup,
      workingDir: workingDir ?? this.setup.workingDir,
      ...(command === 'init' && { initVariables: variableArgs }),
      ...(command === 'plan' && { plannedVariables: variableArgs, plannedInputs: inputs }),
    };
    return exit;
  }

  /**
   * Converts the file name in a diagnostic to a name that the user recognises. This is the file's path in the source
   * or, for a variable file that the agent generated, the Stack field that supplied the values, such as `spec.vars`.
   */
  private readonly locate = (filename: string): string => {
    const path = posix.relative(this.options.sourceDir, resolve(this.moduleDir, filename));
    if (path.startsWith('../')) return variablesLabel(path) ?? path;
    return path.includes('.terragrunt-cache/') ? filename : path;
  };
}
