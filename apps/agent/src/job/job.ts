import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { failure, type Stage } from '@terrapulse/api/reasons';
import { describeOutcome, Engine, IGNORED_VARIABLES, locateEngine, Progress } from '@terrapulse/engine';
import { JobKind, type AgentHeartbeat, type Assign, type Failed, type Report } from '@terrapulse/protocol';
import type { Transfers } from '../connection/transfers';
import { apply } from './apply';
import { LogShipper } from './log-shipper';
import { plan } from './plan';
import { failureOf, resourceProgress } from './report';
import type { Task } from './task';
import { Workspace } from './workspace';

export interface JobOptions {
  assign: Assign;
  /** This agent made the plan that is to be applied, and still has its files. */
  hasPlanned: boolean;
  workRoot: string;
  transfers: Transfers;
  /** Called with the engine's process id when it starts, and with none when it has ended. */
  onEngine: (pid?: number) => void;
  /** Called when there is something new to report. */
  onChange: () => void;
}

/** Each report may become a write to the store, so progress is gathered for this long. */
const REPORT_INTERVAL_MS = 500;
const TICK_MS = 1000;

/** One job, from Assign to an outcome. */
export class Job {
  /** Resolves once the outcome is known, and all that the job made is stored. Never rejects. */
  done: Promise<void> = Promise.resolve();
  private readonly options: JobOptions;
  private readonly assignedAt = performance.now();
  private readonly progress = new Progress(() => this.elapsedMs());
  private readonly interruption = new AbortController();
  private readonly released = new AbortController();
  private readonly workspace: Workspace;
  private readonly log: LogShipper;
  private readonly stages: { stage: Stage; startedAfterMs: number }[] = [{ stage: 'init', startedAfterMs: 0 }];
  private engineName = '';
  private backend = '';
  private outcome: Report['outcome'];
  private reportTimer: NodeJS.Timeout | undefined;

  constructor(options: JobOptions) {
    const { assign, workRoot, transfers } = options;
    this.options = options;
    this.workspace = new Workspace(join(workRoot, assign.workDir));
    this.log = new LogShipper(transfers, assign.jobId, assign.logOffset);
    setMaxListeners(0, this.interruption.signal, this.released.signal);
  }

  get id(): string {
    return this.options.assign.jobId;
  }

  get isApply(): boolean {
    return this.options.assign.kind === JobKind.APPLY;
  }

  get finished(): boolean {
    return this.outcome !== undefined;
  }

  /** The agent never exits by choice while an apply has not been accounted for. */
  get mustBeDelivered(): boolean {
    return this.isApply && !this.released.signal.aborted;
  }

  start(): void {
    this.log.start();
    let lastTick = this.elapsedMs();
    const ticker = setInterval(() => {
      this.progress.longestPauseMs = Math.max(this.progress.longestPauseMs, this.elapsedMs() - lastTick - TICK_MS);
      lastTick = this.elapsedMs();
    }, TICK_MS);
    this.done = this.execute()
      .finally(() => clearInterval(ticker))
      .catch((error: unknown): Report['outcome'] => ({ $case: 'failed', value: this.explain(error) }))
      .then(async (outcome) => {
        await this.log.close(this.isApply ? this.released.signal : this.interruption.signal);
        this.outcome = outcome;
        this.options.onChange();
      });
  }

  interrupt(): void {
    this.interruption.abort();
  }

  /** The control plane wants nothing more of this job. */
  release(): void {
    this.interrupt();
    this.released.abort();
    this.done = this.done.then(() => this.workspace.discard()).catch(() => undefined);
  }

  activity(): Omit<AgentHeartbeat, 'memoryBytes'> {
    const running = this.progress.resources('running').slice(0, 20);
    return { stage: this.stage, resourcesInProgress: running.map(({ address }) => address) };
  }

  report(): Report {
    return {
      jobId: this.id,
      stages: this.stages,
      engine: { name: this.engineName, version: this.progress.version },
      backend: this.backend,
      resources: this.stage === 'init' ? undefined : resourceProgress(this.progress, this.isApply),
      warnings: [...this.progress.warnings],
      outcome: this.outcome,
    };
  }

  private get stage(): Stage {
    return this.stages.at(-1)?.stage ?? 'init';
  }

  private async execute(): Promise<Report['outcome']> {
    const task = this.task();
    for (const name of IGNORED_VARIABLES)
      if (process.env[name]) this.progress.warn(`${name} is set for the runner, and is ignored.`);
    if (!this.isApply) return { $case: 'planned', value: await plan(task) };
    await apply(task, this.options.hasPlanned);
    return { $case: 'applied', value: {} };
  }

  private task(): Task {
    const { assign, transfers } = this.options;
    const { workspace, progress } = this;
    const binary = locateEngine(assign.engine?.name, process.env['PATH']);
    this.engineName = binary.name;
    const interruptible = { jobId: this.id, signal: this.interruption.signal };
    const engine = new Engine({
      binary,
      sourceDir: workspace.sourceDir,
      path: assign.path,
      scratchDir: workspace.root,
      env: Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TERRAPULSE_'))),
      signal: this.interruption.signal,
      onProcess: this.options.onEngine,
      onLog: (text) => this.log.write(text),
      onEvent: (event) => {
        progress.record(event);
        if (event.type !== 'text' && event.type !== 'other') this.reportSoon();
      },
    });
    return {
      assign,
      engine,
      workspace,
      progress,
      download: (slot) => transfers.download(interruptible, slot),
      upload: (slot, content) => transfers.upload(interruptible, slot, content),
      deliver: (slot, content) => transfers.upload({ jobId: this.id, signal: this.released.signal }, slot, content),
      setBackend: (backend) => (this.backend = backend),
      enter: (stage) => {
        this.stages.push({ stage, startedAfterMs: this.elapsedMs() });
        this.reportSoon();
      },
    };
  }

  private explain(error: unknown): Failed {
    const found = failureOf(error, this.stage, this.options.workRoot);
    const stateInDoubt = this.stage === 'apply' && this.workspace.isUnsaved;
    if (!this.interruption.signal.aborted || stateInDoubt)
      return { terminal: false, ...found, interrupted: false, stateInDoubt };
    const stopped = failure('RunnerLost', {
      stage: this.stage,
      message: `The runner was told to stop during ${this.stage}.`,
      evidence:
        this.stage === 'apply'
          ? ['The engine stopped in good order, and its state is saved.', ...describeOutcome(this.progress)]
          : [],
    });
    return { ...stopped, terminal: false, interrupted: true, stateInDoubt };
  }

  private reportSoon(): void {
    this.reportTimer ??= setTimeout(() => {
      this.reportTimer = undefined;
      if (!this.finished) this.options.onChange();
    }, REPORT_INTERVAL_MS);
  }

  private elapsedMs(): number {
    return Math.round(performance.now() - this.assignedAt);
  }
}
