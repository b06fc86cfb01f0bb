import { initialisedBackend } from './backend';
import { CommandRunner, type Captured, type CommandResult, type RunnerOptions } from './command-runner';

export interface EngineOptions extends RunnerOptions {
  workspace: string;
  /** 0 leaves it to the engine. */
  parallelism: number;
}

export interface PlanOptions {
  destroy: boolean;
  refreshOnly: boolean;
  replace: string[];
  targets: string[];
}

/** The exit code of a plan that would change something. */
export const HAS_CHANGES = 2;

/** The commands of `tofu` and `terraform`, in one module. It knows nothing of gRPC or Kubernetes. */
export class Engine extends CommandRunner {
  private readonly tuning: string[];

  constructor(options: EngineOptions) {
    super(options);
    this.workspace = options.workspace === 'default' ? undefined : options.workspace;
    this.tuning = options.parallelism > 0 ? [`-parallelism=${options.parallelism}`] : [];
  }

  get name(): string {
    return this.options.binary.name;
  }

  async version(): Promise<string> {
    const { output } = await this.captureIn(this.options.scratchDir, ['version', '-json']);
    return /"terraform_version": *"([^"]+)"/.exec(output)?.[1] ?? 'unknown';
  }

  async init(flags: string[] = []): Promise<CommandResult> {
    const args = ['init', '-input=false', '-no-color', ...flags];
    // Terraform has `init -json` only from 1.9, and answers with its usage before that.
    const usage = { seen: false };
    this.announce('init');
    const result = await this.stream([...args, '-json'], (text) => {
      usage.seen ||= /^Usage: terraform|not defined: -json/.test(text);
      if (!usage.seen) this.options.onLog(text);
    });
    return usage.seen ? this.stream(args) : result;
  }

  /** For a backend whose init refuses a workspace that does not exist yet. */
  async createWorkspace(initFlags: string[]): Promise<CommandResult> {
    const { workspace = 'default' } = this;
    const selected = this.workspace;
    this.workspace = undefined;
    try {
      const initialised = await this.init(initFlags);
      return initialised.code === 0 ? await this.command(['workspace', 'new', '-no-color', workspace]) : initialised;
    } finally {
      this.workspace = selected;
    }
  }

  /**
   * Exits with 0 if there is nothing to do, and 2 if there is. The counts cannot tell: a `moved` block counts zero.
   * It takes no lock, so a plan that is killed leaves none. The apply finds out if the state has changed since.
   */
  async plan(planFile: string, { destroy, refreshOnly, replace, targets }: PlanOptions): Promise<CommandResult> {
    const { type } = await initialisedBackend(this.moduleDir);
    // An interrupted plan saves its state, without the lock, and so creates an empty one where there was none. With
    // `local` that is only a file of the job's. A plan that runs remotely goes on, however the engine is stopped.
    this.stopPlanBy = type === 'local' ? 'interrupt-then-kill' : 'kill';
    return this.command([
      ...['plan', '-json', '-input=false', '-lock=false', '-detailed-exitcode', `-out=${planFile}`, ...this.tuning],
      ...(destroy ? ['-destroy'] : []),
      ...(refreshOnly ? ['-refresh-only'] : []),
      ...replace.map((address) => `-replace=${address}`),
      ...targets.map((address) => `-target=${address}`),
      ...this.variables(),
    ]);
  }

  /** Ephemeral variables are not saved in a plan, so an engine that has them is given the variables again. */
  apply(planFile: string, options: { version: string; lockTimeoutMs: number }): Promise<CommandResult> {
    const [major = 0, minor = 0] = options.version.split('.').map(Number);
    const hasEphemerals = major > 1 || minor >= (this.name === 'tofu' ? 11 : 10);
    const flags = ['-json', '-input=false', `-lock-timeout=${options.lockTimeoutMs}ms`, ...this.tuning];
    // Terragrunt leaves a unit's own var files out of an apply, so the inputs that they overrode would contradict the plan.
    const variables = this.setup.plannedVariables ?? this.variables();
    return this.command(['apply', ...flags, ...(hasEphemerals ? variables : []), planFile]);
  }

  /** Writes a saved plan's JSON to `jsonFile`. */
  showPlan(planFile: string, jsonFile: string): Promise<CommandResult> {
    return this.captureTo(jsonFile, ['show', '-json', '-no-color', planFile]);
  }

  /** A unit's configuration as JSON, with its inputs. */
  render(unitDir: string): Promise<Captured> {
    return this.captureIn(unitDir, ['render', '--json'], this.options.terragrunt);
  }

  private variables(): string[] {
    return this.setup.varFiles.map((file) => `-var-file=${file}`);
  }

  private command(args: string[]): Promise<CommandResult> {
    this.announce(args[0] ?? '');
    return this.stream(args);
  }
}
