import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { initialisedBackend } from '../backend/backend';
import { takesVariables } from './capabilities';
import { CommandRunner, type Captured, type CommandResult, type RunnerOptions } from './command-runner';
import { withLinkedVarFiles } from './linked-var-files';

export interface EngineOptions extends RunnerOptions {
  workspace: string;
  /** The value of `-parallelism`, or 0 for the engine's default. */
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

/** Runs the commands of `tofu` or `terraform` in one module. */
export class Engine extends CommandRunner {
  private readonly parallelismFlags: string[];

  constructor(options: EngineOptions) {
    super(options);
    this.workspace = options.workspace === 'default' ? undefined : options.workspace;
    this.parallelismFlags = options.parallelism > 0 ? [`-parallelism=${options.parallelism}`] : [];
  }

  get name(): string {
    return this.options.binary.name;
  }

  /** Asks the engine or Terragrunt at `path` for its version. `version` is undefined if the answer has none. */
  async askVersion(name: string, path: string): Promise<Captured & { version: string | undefined }> {
    const isEngine = name !== 'terragrunt';
    const answer = await this.captureIn(this.options.scratchDir, isEngine ? ['version', '-json'] : ['--version'], path);
    const pattern = isEngine ? /"terraform_version": *"([^"]+)"/ : /^terragrunt version v?(\d\S*)/m;
    return { ...answer, version: pattern.exec(answer.output)?.[1] };
  }

  async init(flags: string[] = []): Promise<CommandResult> {
    const args = ['init', '-input=false', '-no-color', ...flags];
    // Terraform before 1.9 does not support `init -json`, and prints its usage text instead. If that text appears, run
    // `init` again without `-json`.
    const usage = { seen: false };
    this.logCommand('init');
    const result = await this.stream([...args, '-json'], (text) => {
      usage.seen ||= /^Usage: terraform|not defined: -json/.test(text);
      if (!usage.seen) this.options.onLog(text);
    });
    return usage.seen ? this.stream(args) : result;
  }

  /**
   * Creates the Stack's workspace. Some backends refuse `init` in a workspace that does not exist, so this runs `init`
   * in the default workspace first, and then `workspace new`.
   */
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
   * Makes a plan. If it succeeds, the exit code is 0 when there is nothing to do, and `HAS_CHANGES` otherwise. Rely on
   * the exit code rather than on the engine's counts of changes, which are all zero if the plan only has a `moved`
   * block.
   *
   * The plan does not lock a remote state, so a killed plan leaves no lock behind. This is safe because the apply fails
   * if the state has changed since the plan.
   */
  async plan(planFile: string, options: PlanOptions): Promise<CommandResult> {
    const { type } = await initialisedBackend(this.moduleDir);
    // Choose how to stop the engine if the plan is aborted. An interrupted engine saves its state without taking the
    // lock, and so creates an empty state if there was none. That write is harmless only with the `local` backend,
    // whose state file is private to this runner. With any other backend, kill the engine instead of interrupting it.
    // Neither signal stops a plan that executes remotely.
    this.stopPlanBy = type === 'local' ? 'interrupt-then-kill' : 'kill';
    // Lock the state only with the `local` backend. There, locking creates files in the module's folder, which
    // `fileset()` can see. The apply always locks, so the plan must lock too, or `fileset()` would return different
    // files in the plan and in the apply.
    return this.command([...this.planArgs(planFile, options), `-lock=${type === 'local'}`, '-json']);
  }

  /**
   * Makes an extra plan in `planFile` that is never applied, and does not log its output. The variables that `setup`
   * recorded for the real plan are left unchanged, because the apply needs them.
   */
  async planQuietly(planFile: string, options: PlanOptions, env: Record<string, string>): Promise<CommandResult> {
    const args = [...this.planArgs(planFile, options), '-lock=false', '-no-color'];
    const { plannedVariables, plannedInputs } = this.setup;
    const result = await this.captureTo(join(this.options.scratchDir, 'captured.out'), args, env);
    this.setup = { ...this.setup, plannedVariables, plannedInputs };
    return result;
  }

  /** Like `planQuietly`, but also returns the engine's text output, which may contain secrets. */
  async planAsText(planFile: string, options: PlanOptions): Promise<Captured> {
    const result = await this.planQuietly(planFile, options, {});
    return { ...result, output: await readFile(join(this.options.scratchDir, 'captured.out'), 'utf8').catch(() => '') };
  }

  /**
   * Applies a saved plan, and fails at once if the state is locked. `version` is the version of the engine that made
   * the plan.
   */
  apply(planFile: string, version: string): Promise<CommandResult> {
    this.setup = { ...this.setup, version: this.setup.version ?? version };
    const flags = ['-json', '-input=false', '-lock-timeout=0s', ...this.parallelismFlags];
    const apply = (): Promise<CommandResult> => this.command(['apply', ...flags, planFile]);
    return this.name === 'tofu' && !takesVariables(this.release, 'apply') ? withLinkedVarFiles(this, apply) : apply();
  }

  /** Writes a saved plan's JSON to `jsonFile`. */
  showPlan(planFile: string, jsonFile: string, env: Record<string, string> = {}): Promise<CommandResult> {
    return this.captureTo(jsonFile, ['show', '-json', '-no-color', planFile], env);
  }

  showPlanAsText(planFile: string, env: Record<string, string>): Promise<Captured> {
    return this.capture(['show', '-no-color', planFile], { env });
  }

  /** Returns a saved plan as text, or undefined on any failure. It may run at the same time as another command. */
  showPlanConcurrently(planFile: string, env: Record<string, string>): Promise<string | undefined> {
    return this.captureConcurrently(['show', '-no-color', planFile], env).catch(() => undefined);
  }

  /** Returns a Terragrunt configuration as JSON, including its inputs. At level `debug`, the log contains secrets. */
  render(dir: string, logLevel: 'info' | 'debug', configFile?: string): Promise<Captured> {
    const args = ['render', '--json', `--log-level=${logLevel}`, ...(configFile ? [`--config=${configFile}`] : [])];
    return this.captureIn(dir, args, this.options.terragrunt && this.pathOf(this.options.terragrunt));
  }

  /** Has Terragrunt list the units that a file of filters selects, as JSON. At level `debug`, the log may contain secrets. */
  find(dir: string, filtersFile: string, logLevel: 'info' | 'debug'): Promise<Captured> {
    const details = ['--dependencies', '--include', '--reading', '--exclude'];
    const args = ['find', '--json', ...details, `--filters-file=${filtersFile}`, `--log-level=${logLevel}`];
    return this.captureIn(dir, args, this.options.terragrunt && this.pathOf(this.options.terragrunt));
  }

  private planArgs(planFile: string, { destroy, refreshOnly, replace, targets }: PlanOptions): string[] {
    return [
      ...['plan', '-input=false', '-detailed-exitcode', `-out=${planFile}`, ...this.parallelismFlags],
      ...(destroy ? ['-destroy'] : []),
      ...(refreshOnly ? ['-refresh-only'] : []),
      ...replace.map((address) => `-replace=${address}`),
      ...targets.map((address) => `-target=${address}`),
    ];
  }

  private command(args: string[]): Promise<CommandResult> {
    this.logCommand(args[0] ?? '');
    return this.stream(args);
  }
}
