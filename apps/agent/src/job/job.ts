import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { isProgressEvent, type EngineEvent, type EngineOptions } from '@terrapulse/engine';
import { FailureError, MANAGED_BACKEND } from '@terrapulse/failures';
import {
  Inputs,
  JobKind,
  Slot,
  type AgentHeartbeat,
  type Assign,
  type Failed,
  type Report,
} from '@terrapulse/protocol';
import type { RunnerCleanup } from '../cleanup/runner-cleanup';
import type { Transfers } from '../connection/transfers';
import { credentialsOfJob } from '../masking/job-credentials';
import { settingsOfBackend, settingsOfInputs } from '../masking/readable-settings';
import { apply, redeliver } from './apply/apply';
import type { RecoveryRecord } from './apply/recovery-record';
import { keepingCacheEntries } from './downloads/cache-usage';
import type { JobContext } from './job-context';
import { listUnits } from './plan/list-units';
import { plan } from './plan/plan';
import { createEngine } from './prepare/create-engine';
import { describeFailure } from './report/describe-failure';
import { JobRecord } from './report/job-record';
import { journalEntryOf } from './report/journal';
import { withLikelyCause } from './report/likely-cause';
import { LogShipper } from './report/log-shipper';
import { ResourceListSender } from './report/resource-list';
import { recallSecretsOfPlan } from './secrets/learn-secrets';
import { SecretGuard } from './secrets/secret-guard';
import { fetchMasks, storeMasks } from './secrets/state-masks';
import { applyEdit } from './state-command/apply-edit';
import { runStateCommand } from './state-command/run-command';
import { Workspace } from './workspace/workspace';

export interface JobOptions {
  assign: Assign;
  /** True if this agent made the plan that is to be applied, and still has its files. */
  hasPlanned: boolean;
  workRoot: string;
  ownsHome: boolean;
  caches: JobContext['caches'];
  /** Cleans the runner between Runs. Set only on a runner that is reused. */
  cleanup: RunnerCleanup | undefined;
  transfers: Transfers;
  recoveryRecord: RecoveryRecord;
  onEngine: EngineOptions['onProcess'];
  /** Called when there is something new to report. */
  onChange: () => void;
}

/**
 * Progress updates are collected for this long and then sent in one Report message, because each Report may make the
 * control plane write the Run's status.
 */
const REPORT_INTERVAL_MS = 500;
const TICK_MS = 1000;

/** Runs one plan or apply, from the control plane's Assign message to the outcome in the final Report. */
export class Job {
  /** Resolves once the outcome is known and everything that the job produced is stored. Never rejects. */
  done: Promise<void> = Promise.resolve();
  /** Set by `release`. Resolves once the job's files and processes are gone, and rejects if any may be left. */
  discarded: Promise<void> = Promise.resolve();
  private readonly options: JobOptions;
  private readonly record: JobRecord;
  private readonly interruption = new AbortController();
  private readonly released = new AbortController();
  private readonly workspace: Workspace;
  private readonly log: LogShipper;
  private readonly journal: LogShipper;
  private readonly resourceList: ResourceListSender;
  private readonly guard: SecretGuard;
  private reportTimer: NodeJS.Timeout | undefined;

  constructor(options: JobOptions) {
    const { assign, workRoot, transfers, recoveryRecord } = options;
    const job = { jobId: assign.jobId, deliveryToken: assign.deliveryToken };
    this.options = options;
    this.record = new JobRecord([...assign.masks, ...credentialsOfJob(assign)]);
    this.record.secrets.masker.keepReadable(settingsOfBackend(assign));
    this.record.lockClaim = recoveryRecord.apply?.lockClaim;
    this.workspace = new Workspace(join(workRoot, assign.workDir));
    this.log = new LogShipper({
      transfers,
      job,
      journal: false,
      offset: recoveryRecord.apply?.logOffset ?? assign.logOffset,
      routine: assign.routine,
    });
    this.journal = new LogShipper({ transfers, job, journal: true, offset: 0 });
    this.resourceList = new ResourceListSender(transfers, job, this.record);
    this.guard = new SecretGuard(this.record, (text) => this.log.write(this.record.mask(text)));
    setMaxListeners(0, this.interruption.signal, this.released.signal);
  }

  get id(): string {
    return this.options.assign.jobId;
  }

  get isApply(): boolean {
    return this.options.assign.kind === JobKind.APPLY;
  }

  get finished(): boolean {
    return this.record.outcome !== undefined;
  }

  /**
   * True for an apply until the control plane ends the job with a Release message. While this is true, the agent never
   * stops trying to connect.
   */
  get mustBeDelivered(): boolean {
    return this.isApply && !this.released.signal.aborted;
  }

  start(): void {
    const { record, log, journal, released, interruption } = this;
    log.start();
    journal.start();
    let lastTick = record.elapsedMs();
    const ticker = setInterval(() => {
      record.progress.longestPauseMs = Math.max(
        record.progress.longestPauseMs,
        record.elapsedMs() - lastTick - TICK_MS,
      );
      lastTick = record.elapsedMs();
      this.resourceList.sendIfDue();
    }, TICK_MS);
    this.done = this.execute()
      .finally(() => clearInterval(ticker))
      .catch((error: unknown): Report['outcome'] => ({ $case: 'failed', value: this.explain(error) }))
      .then(async (outcome) => {
        // Give the resources a final status, in case the job failed before it could read the state. This call does
        // nothing if the resources already have a final status.
        record.progress.resources.end({ type: 'unsaved', objects: undefined, heardAll: true });
        const listed = this.isApply ? this.resourceList.close(released.signal) : undefined;
        // The journal lists the changes that the apply began and finished. The control plane reads it only if the
        // stored state may lack some of those changes (`stateInDoubt`). In any other case, the journal's unsent lines
        // are dropped.
        const inDoubt = outcome?.$case === 'failed' && outcome.value.stateInDoubt;
        const journalled = inDoubt ? journal.close(released.signal) : journal.drop();
        await Promise.all([log.close(this.isApply ? released.signal : interruption.signal), journalled, listed]);
        // On a module's own backend, StateConflict means that the engine could not write its state there, and that the
        // control plane has stored a copy instead. The job's folder then no longer has the only copy, so remove the
        // mark that protects the folder from deletion.
        const rescued = inDoubt && outcome.value.reason === 'StateConflict' && record.backend !== MANAGED_BACKEND;
        if (rescued) await this.workspace.markUnsaved(false).catch(() => undefined);
        record.outcome = outcome;
        this.options.onChange();
      });
  }

  interrupt(): void {
    const failed = this.record.progress.resources.list().filter((resource) => resource.failed);
    this.record.failedBeforeStop ??= failed.map(({ address }) => address);
    this.interruption.abort();
  }

  /** Handles the control plane's Release message: stops the job and its uploads, and then deletes its files. */
  release(): void {
    this.interrupt();
    this.released.abort();
    this.discarded = this.done.then(() => this.discard());
    this.done = this.discarded.catch(() => undefined);
  }

  activity(): Omit<AgentHeartbeat, 'memoryBytes'> {
    return this.record.activity();
  }

  report(): Report {
    return this.record.report(this.id, this.isApply);
  }

  private async execute(): Promise<Report['outcome']> {
    const context = this.createContext(await this.options.cleanup?.beforeJob());
    try {
      return await this.guard.during(context, () => keepingCacheEntries(context, () => this.work(context)));
    } catch (error) {
      throw error instanceof FailureError && !this.interruption.signal.aborted
        ? await withLikelyCause(error, context)
        : error;
    }
  }

  private async work(context: JobContext): Promise<Report['outcome']> {
    const { recoveryRecord, hasPlanned } = this.options;
    const { stateCommand } = context.assign;
    if (recoveryRecord.restarted || this.isApply) {
      const write = stateCommand ? applyEdit : apply;
      await (recoveryRecord.restarted ? redeliver(context, recoveryRecord.apply) : write(context, hasPlanned));
      return { $case: 'applied', value: {} };
    }
    if (stateCommand) return { $case: 'planned', value: await runStateCommand(context, stateCommand) };
    const value = await (context.assign.listUnits.length > 0 ? listUnits(context) : plan(context));
    if (context.secrets.knowsState && !context.assign.preview) await context.storeMasks();
    return { $case: 'planned', value };
  }

  private async discard(): Promise<void> {
    if (this.workspace.isUnsaved) throw new Error('its folder may hold state that was not stored');
    const { cleanup } = this.options;
    await (cleanup ? cleanup.afterRun(() => this.workspace.discard()) : this.workspace.discard());
  }

  private createContext(env: Record<string, string> = {}): JobContext {
    const { assign, transfers, recoveryRecord } = this.options;
    const { workspace, record, guard } = this;
    const log = (text: string): void => guard.log(text);
    const interruptible = { jobId: this.id, signal: this.interruption.signal };
    const untilReleased = { jobId: this.id, deliveryToken: assign.deliveryToken, signal: this.released.signal };
    const engine = createEngine(assign, workspace, {
      env,
      signal: this.interruption.signal,
      onProcess: this.options.onEngine,
      onLog: log,
      onEvent: (event) => this.handleEvent(event),
    });
    record.engineName = engine.name;
    record.engineSecrets = () => engine.setup.secrets;
    const enter: JobContext['enter'] = (stage) => {
      if (stage !== 'apply' || record.stage !== 'apply') record.enter(stage);
      if (stage === 'apply') guard.noteApplyBegins(engine.setup);
      this.reportSoon();
    };
    const downloadInputs = async (): Promise<Inputs> => {
      const bytes = assign.hasInputs ? await transfers.download(interruptible, Slot.INPUTS) : undefined;
      const given = Inputs.decode(bytes ?? Buffer.alloc(0));
      record.secrets.masker.keepReadable(settingsOfInputs(given));
      return given;
    };
    let inputs: Promise<Inputs> | undefined;
    const context: JobContext = {
      assign,
      engine,
      workspace,
      progress: record.progress,
      ownsHome: this.options.ownsHome,
      caches: this.options.caches,
      reused: this.options.cleanup !== undefined,
      signal: this.interruption.signal,
      inputs: () => (inputs ??= downloadInputs()),
      log,
      flushLog: () => this.log.sendNow(),
      isLogDelayed: () => guard.isDelaying,
      resumeLog: () => guard.resume(),
      secrets: record.secrets,
      fetchMasks: () => fetchMasks(transfers, interruptible, record),
      storeMasks: () => storeMasks(transfers, interruptible, record),
      mask: record.mask,
      maskAddress: (address) => record.maskAddress(address),
      secretsIn: record.secretsIn,
      enter,
      download: (slot) => transfers.download(interruptible, slot),
      upload: (slot, content) => transfers.upload(interruptible, slot, content),
      deliver: (slot, content, sequence) => transfers.upload(untilReleased, slot, content, sequence),
      beginApply: async () => {
        await recallSecretsOfPlan(context);
        await recoveryRecord.save({
          assign,
          backend: record.backend,
          setup: engine.setup,
          logOffset: this.log.position,
        });
        enter('apply');
        await workspace.markUnsaved(true);
        record.noteApplyStarts();
      },
      interrupt: () => this.interrupt(),
      setLockWait: (wait) => {
        record.lockWait = wait;
        this.reportSoon();
      },
      setBackend: (backend) => (record.backend = backend),
      noteMirrorInUse: () => (record.usesMirror = true),
      setModuleVersion: (version) => (record.moduleVersion = version),
      setState: (state) => record.noteState(state),
    };
    return context;
  }

  private handleEvent(event: EngineEvent): void {
    const { record } = this;
    const { recoveryRecord } = this.options;
    const shown = this.guard.handleEvent(event);
    if (record.noteEvent(event) && record.backend !== MANAGED_BACKEND && recoveryRecord.apply) {
      // Save `lockClaim`, the proof that this engine took the state lock, so that a lock which the engine leaves behind
      // can be released automatically. A failed save is ignored, because the only harm is that a person would have to
      // release such a lock.
      recoveryRecord.save({ ...recoveryRecord.apply, lockClaim: record.lockClaim }).catch(() => undefined);
    }
    const entry = record.stage === 'apply' && journalEntryOf(shown, record);
    if (entry) this.journal.write(entry);
    if (isProgressEvent(event)) this.reportSoon();
  }

  private explain(error: unknown): Failed {
    return describeFailure(error, this.record, {
      workRoot: this.options.workRoot,
      stateIsUnsaved: this.workspace.isUnsaved,
      toldToStop: this.interruption.signal.aborted,
      restarted: this.options.recoveryRecord.restarted,
    });
  }

  private reportSoon(): void {
    this.reportTimer ??= setTimeout(() => {
      this.reportTimer = undefined;
      if (!this.finished) this.options.onChange();
    }, REPORT_INTERVAL_MS);
  }
}
