import { readFile } from 'node:fs/promises';
import { join, posix, resolve } from 'node:path';
import { describeDiagnostic, errorsInText, VARIABLES, type Diagnostic } from './diagnostics';
import { parseLine, type EngineEvent } from './events';
import type { EngineBinary } from './locate';
import { runProcess, type Exit, type Invocation } from './process';

export interface EngineOptions {
  binary: EngineBinary;
  sourceDir: string;
  /** The root module, relative to `sourceDir`. */
  path: string;
  workspace: string;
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
  /** The last lines that were not JSON, such as a panic. */
  text: string[];
}

export interface ApplyFiles {
  planFile: string;
  varFile: string;
}

const KEPT_LINES = 200;
/** An apply's output outlasts the commands that follow it, because it is the only record of what was begun. */
const APPLY_OUTPUT = 'apply.out';
/** These would point the engine at other state than the Stack's. */
export const IGNORED_VARIABLES = ['TF_WORKSPACE', 'TF_DATA_DIR'];

/** Drives `tofu` or `terraform` in one module. It knows nothing of gRPC or Kubernetes. */
export class Engine {
  readonly moduleDir: string;
  /** How many processes it has started. */
  spawned = 0;
  private readonly options: EngineOptions;
  private workspace: string | undefined;

  constructor(options: EngineOptions) {
    this.options = options;
    this.workspace = options.workspace === 'default' ? undefined : options.workspace;
    this.moduleDir = join(options.sourceDir, options.path);
  }

  async init(flags: string[] = []): Promise<CommandResult> {
    const args = ['init', '-input=false', '-no-color', ...flags];
    const { onLog, binary } = this.options;
    // Terraform has `init -json` only from 1.9, and answers with its usage before that.
    const usage = { seen: false };
    onLog(`$ ${binary.name} init`);
    const result = await this.stream([...args, '-json'], (text) => {
      usage.seen ||= /^Usage: terraform|not defined: -json/.test(text);
      if (!usage.seen) onLog(text);
    });
    return usage.seen ? this.stream(args, onLog) : result;
  }

  /** For a backend whose init refuses a workspace that does not exist yet. */
  async createWorkspace(initFlags: string[]): Promise<CommandResult> {
    const { workspace, options } = this;
    this.workspace = undefined;
    try {
      const initialised = await this.init(initFlags);
      return initialised.code === 0
        ? await this.command(['workspace', 'new', '-no-color', options.workspace])
        : initialised;
    } finally {
      this.workspace = workspace;
    }
  }

  /**
   * Exits with 0 if there is nothing to do, and 2 if there is. The counts cannot tell: a `moved` block counts zero.
   * It takes no lock, so a plan that is killed leaves none. The apply finds out if the state has changed since.
   */
  plan({ planFile, varFile }: ApplyFiles, { destroy }: { destroy: boolean }): Promise<CommandResult> {
    const flags = ['-json', '-input=false', '-lock=false', '-detailed-exitcode', ...(destroy ? ['-destroy'] : [])];
    return this.command(['plan', ...flags, `-out=${planFile}`, `-var-file=${varFile}`]);
  }

  /** Ephemeral variables are not saved in a plan, so an engine that has them is given the variables again. */
  apply(
    { planFile, varFile }: ApplyFiles,
    options: { version: string; lockTimeoutMs: number },
  ): Promise<CommandResult> {
    const [major = 0, minor = 0] = options.version.split('.').map(Number);
    const hasEphemerals = major > 1 || minor >= (this.options.binary.name === 'tofu' ? 11 : 10);
    const flags = ['-json', '-input=false', `-lock-timeout=${options.lockTimeoutMs}ms`];
    return this.command(['apply', ...flags, ...(hasEphemerals ? [`-var-file=${varFile}`] : []), planFile]);
  }

  /** Gives the events and log lines of an apply that has ended once more, exactly as they first came. */
  async replayApply(): Promise<void> {
    const { binary, scratchDir, onLog, onEvent } = this.options;
    const output = await readFile(join(scratchDir, APPLY_OUTPUT), 'utf8').catch(() => '');
    onLog(`$ ${binary.name} apply`);
    for (const line of output.split('\n').filter(Boolean)) {
      const { event, log } = parseLine(line, this.locate);
      if (log !== '') onLog(log);
      onEvent(event);
    }
  }

  /** For `show` and `output`, whose output may be secret and stays out of the log. */
  async capture(args: string[]): Promise<CommandResult & { output: string }> {
    const lines: string[] = [];
    // Standard error shares the file, so the engine's own tracing has to be off.
    const env = { TF_LOG: undefined, TF_LOG_CORE: undefined, TF_LOG_PROVIDER: undefined };
    const exit = await this.run(args, (line) => lines.push(line), env);
    const output = `${lines.join('\n')}\n`;
    return { ...exit, output, errors: exit.code === 0 ? [] : errorsInText(output, this.locate), text: [] };
  }

  private command(args: string[]): Promise<CommandResult> {
    const { binary, onLog } = this.options;
    onLog(`$ ${binary.name} ${args[0] ?? ''}`);
    return this.stream(args, onLog);
  }

  private async stream(args: string[], onLog: (text: string) => void): Promise<CommandResult> {
    const { onEvent } = this.options;
    const errors = new Map<string, Diagnostic>();
    const text: string[] = [];
    const exit = await this.run(args, (line) => {
      const { event, log } = parseLine(line, this.locate);
      if (event.type === 'text' && text.push(line) > KEPT_LINES) text.shift();
      if (event.type === 'diagnostic' && event.diagnostic.severity === 'error') {
        // Init can report one error twice.
        errors.set(describeDiagnostic(event.diagnostic), event.diagnostic);
      }
      if (log !== '') onLog(log);
      onEvent(event);
    });
    return {
      ...exit,
      text,
      errors: errors.size > 0 ? [...errors.values()] : errorsInText(text.join('\n'), this.locate),
    };
  }

  private run(args: string[], onLine: (line: string) => void, extra: NodeJS.ProcessEnv = {}): Promise<Exit> {
    const { binary, scratchDir, signal } = this.options;
    const inherited = Object.entries(this.options.env).filter(([name]) => !IGNORED_VARIABLES.includes(name));
    const automation = { TF_IN_AUTOMATION: '1', TF_INPUT: '0', CHECKPOINT_DISABLE: '1', PWD: this.moduleDir };
    const env = { ...Object.fromEntries(inherited), ...automation, TF_WORKSPACE: this.workspace, ...extra };
    const outputFile = join(scratchDir, args[0] === 'apply' ? APPLY_OUTPUT : 'engine.out');
    const onProcess: EngineOptions['onProcess'] = (process) => {
      if (typeof process === 'number') this.spawned++;
      this.options.onProcess(process);
    };
    return runProcess({
      program: binary.path,
      args,
      cwd: this.moduleDir,
      env,
      outputFile,
      onLine,
      onProcess,
      signal,
      expendable: args[0] !== 'apply',
    });
  }

  private readonly locate = (filename: string): string => {
    const path = posix.relative(this.options.sourceDir, resolve(this.moduleDir, filename));
    // The only file outside the source that the engine is given holds the Stack's variables.
    return path.startsWith('../') && path.endsWith('.tfvars.json') ? VARIABLES : path;
  };
}
