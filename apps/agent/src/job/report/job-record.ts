import { hostname } from 'node:os';
import { isUnlockError, Progress, type EngineEvent } from '@terrapulse/engine';
import { failure, type Failure, type Stage } from '@terrapulse/failures';
import { Failed, Report, StateFound, type AgentHeartbeat, type LockClaim } from '@terrapulse/protocol';
import { clip, clipMiddle } from '@terrapulse/text';
import { JobSecrets } from '../../masking/job-secrets';
import type { Masker } from '@terrapulse/masking';
import { StateFilter } from '../../masking/state-filter';
import { resourceProgress } from './resource-progress';

/**
 * The maximum length of a warning or a resource address in a Report, the job's status message to the control plane.
 * Longer text is shortened, because a Report must fit in one gRPC message.
 */
const MAX_TEXT = 2000;
const NOTICEABLE_DOWNLOAD_MS = 2000;

/** Collects everything that is known about a job so far, and builds the Report for the control plane from it. */
export class JobRecord {
  readonly progress = new Progress(() => this.elapsedMs());
  readonly secrets = new JobSecrets();
  readonly stateFilter = new StateFilter();
  /** Redacted versions of an apply's errors. Empty unless an error could quote a secret that cannot be masked. */
  redactedErrors: string[] = [];
  /** The addresses of the resources that had already failed when the job was told to stop. */
  failedBeforeStop: string[] | undefined;
  /**
   * How many warnings the Report may show. Normally there is no limit. While the log is delayed because it may quote a
   * secret that is not known yet, new warnings may quote that secret too, so only the earlier warnings are shown.
   */
  shownWarnings = Infinity;
  /** Returns the secrets that the engine's commands have revealed during the job. */
  engineSecrets: () => string[] | undefined = () => undefined;
  engineName = '';
  backend = '';
  moduleVersion = '';
  usesMirror = false;
  lockClaim: LockClaim | undefined;
  lockWait: Failure | undefined;
  outcome: Report['outcome'];
  private readonly assignedAt = performance.now();
  private readonly stages: { stage: Stage; startedAfterMs: number }[] = [{ stage: 'init', startedAfterMs: 0 }];
  private learnt: string[] | undefined;
  private state: Partial<StateFound> = {};
  private lockNotReleased = false;
  private applyStartedAt: number | undefined;

  constructor(masks: string[]) {
    this.secrets.masker.add(masks);
  }

  /** The lineage of the job's state, or an empty string while no state is known. */
  get lineage(): string {
    return this.state.lineage ?? '';
  }

  get stage(): Stage {
    return this.stages.at(-1)?.stage ?? 'init';
  }

  enter(stage: Stage): void {
    this.stages.push({ stage, startedAfterMs: this.elapsedMs() });
  }

  noteState(state: Partial<StateFound>): void {
    this.state = { ...this.state, ...state };
  }

  noteApplyStarts(): void {
    this.applyStartedAt = Date.now();
  }

  /**
   * Records an engine event. Returns true if it is the first event to prove that the apply has taken the state lock.
   */
  noteEvent(event: EngineEvent): boolean {
    this.progress.record(event);
    const { applyStartedAt: notBeforeMs } = this;
    this.lockNotReleased ||= event.type === 'diagnostic' && isUnlockError(event.diagnostic);
    if (notBeforeMs === undefined || this.lockClaim || !provesLockIsTaken(event)) return false;
    this.lockClaim = { host: hostname(), notBeforeMs, notAfterMs: Date.now() };
    return true;
  }

  readonly mask = (text: string): string => this.updatedMasker().mask(text);

  readonly secretsIn = (text: string): string[] => this.updatedMasker().find(text);

  /**
   * Masks only the `for_each` keys of an address, because a key can be a secret. The rest of the address comes from the
   * module's code, and must stay intact so that the resource can be imported.
   */
  maskAddress(address: string): string {
    return address.replace(/\["(?:[^"\\]|\\.)*"\]/g, this.mask);
  }

  activity(): Omit<AgentHeartbeat, 'memoryBytes'> {
    const running = this.progress.resources.list('Running').slice(0, 20);
    return { stage: this.stage, resourcesInProgress: running.map(({ address }) => this.maskAddress(address)) };
  }

  report(jobId: string, applying: boolean): Report {
    // A plan reports only the resources that are being refreshed or read right now.
    const resources = applying ? this.progress.resources.list() : this.progress.resources.list('Running');
    return {
      // Protobuf's defaults fill any field that the agent does not set.
      ...Report.create(),
      jobId,
      stages: this.stages,
      engine: { name: this.engineName, version: this.progress.version },
      backend: this.backend,
      resources:
        this.stage === 'init'
          ? undefined
          : resourceProgress(resources, (address) => clip(this.maskAddress(address), MAX_TEXT)),
      warnings: [...this.progress.warnings]
        .slice(0, this.shownWarnings)
        .map((warning) => clipMiddle(this.mask(warning), MAX_TEXT)),
      // The state is left out until it has been read, because an empty lineage would mean that no state exists.
      state: this.state.lineage === undefined ? undefined : StateFound.fromPartial(this.state),
      lockClaim: this.lockClaim,
      lockWait: this.lockWait && this.shown(this.lockWait),
      lockNotReleased: this.lockNotReleased,
      moduleVersion: this.moduleVersion,
      downloadTime: this.downloadTime(),
      outcome: this.outcome,
    };
  }

  elapsedMs(): number {
    return Math.round(performance.now() - this.assignedAt);
  }

  private downloadTime(): Report['downloadTime'] {
    const { durationMs, items, cached } = this.progress.downloads;
    if (durationMs < NOTICEABLE_DOWNLOAD_MS) return undefined;
    return { durationMs, items: [...items].slice(0, 10).map(this.mask), cached, mirrored: this.usesMirror };
  }

  private shown(wait: Failure): Failed {
    const masked = { ...wait, message: this.mask(wait.message), evidence: wait.evidence.map(this.mask) };
    return Failed.fromPartial(failure(wait.reason, masked));
  }

  private updatedMasker(): Masker {
    const later = this.engineSecrets();
    if (later !== this.learnt) this.secrets.masker.add((this.learnt = later) ?? []);
    return this.secrets.masker;
  }
}

/**
 * Returns whether the event proves that the engine has taken the state lock. An event about a resource proves that. So
 * does an error about saving or unlocking the state, which matters because an apply that changes only outputs has no
 * resource events.
 */
function provesLockIsTaken(event: EngineEvent): boolean {
  if (event.type !== 'diagnostic') return event.type === 'planned' || event.type === 'started';
  return isUnlockError(event.diagnostic) || event.diagnostic.summary === 'Failed to save state';
}
