import { describeDiagnostic } from './diagnostics';
import { isNews, type EngineEvent } from './events';

export type ResourceState = 'pending' | 'running' | 'applied' | 'failed' | 'tainted';

export interface TrackedResource {
  address: string;
  action: string;
  state: ResourceState;
  startedAfterMs: number;
  durationMs: number;
}

/** The other actions only edit the state, and send no events during an apply. */
const WORKING_ACTIONS = ['create', 'update', 'replace', 'delete', 'read'];
const MAX_WARNINGS = 20;
const LOCK_WAIT_OF_NOTE_MS = 3000;

/** Adds up an engine's events. */
export class Progress {
  readonly warnings = new Set<string>();
  version = '';
  complete = false;
  /** What Terragrunt said, if it has fallen back on mock outputs. */
  mockNotice: string | undefined;
  /** The longest that the runner itself stood still, frozen or starved of CPU, while the engine ran. */
  longestPauseMs = 0;
  private lockingSinceMs: number | undefined;
  private readonly elapsedMs: () => number;
  /** A replacement is two steps, a delete and a create, in either order. */
  private readonly tracked = new Map<string, TrackedResource & { stepsLeft: number }>();

  constructor(elapsedMs: () => number) {
    this.elapsedMs = elapsedMs;
  }

  /** An engine speaks up after 400 ms, which a slow backend can take with nobody in the way. */
  get waitingForLock(): boolean {
    return this.lockingSinceMs !== undefined && this.elapsedMs() - this.lockingSinceMs >= LOCK_WAIT_OF_NOTE_MS;
  }

  record(event: EngineEvent): void {
    if (isNews(event)) this.lockingSinceMs = event.type === 'locking' ? this.elapsedMs() : undefined;
    switch (event.type) {
      case 'complete':
        this.complete = true;
        break;
      case 'terragrunt':
        if (event.message.includes('mock outputs provided')) this.mockNotice = event.message;
        break;
      case 'version':
        this.version = event.version;
        break;
      case 'diagnostic':
        if (event.diagnostic.severity === 'warning') this.warn(describeDiagnostic(event.diagnostic));
        break;
      case 'planned':
        if (WORKING_ACTIONS.includes(event.action)) this.track(event.address, event.action);
        break;
      case 'started': {
        const resource = this.tracked.get(event.address) ?? this.track(event.address, event.action);
        if (resource.state !== 'running')
          Object.assign(resource, { state: 'running', startedAfterMs: this.elapsedMs() });
        break;
      }
      case 'finished': {
        const resource = this.tracked.get(event.address);
        if (!resource || (event.succeeded && --resource.stepsLeft > 0)) break;
        resource.state = event.succeeded ? 'applied' : 'failed';
        resource.durationMs = this.elapsedMs() - resource.startedAfterMs;
        break;
      }
      default:
    }
  }

  warn(warning: string): void {
    if (this.warnings.size < MAX_WARNINGS) this.warnings.add(warning);
  }

  /** Once an apply has failed, nothing is running any more. */
  settle(tainted: string[]): void {
    for (const resource of this.tracked.values()) {
      if (resource.state === 'running') {
        Object.assign(resource, { state: 'failed', durationMs: this.elapsedMs() - resource.startedAfterMs });
      }
      if (resource.state === 'failed' && tainted.includes(resource.address)) resource.state = 'tainted';
    }
  }

  /** In the order in which they started. */
  resources(...states: ResourceState[]): TrackedResource[] {
    const all = [...this.tracked.values()].filter(({ state }) => states.length === 0 || states.includes(state));
    return all.sort((a, b) => a.startedAfterMs - b.startedAfterMs);
  }

  private track(address: string, action: string): TrackedResource {
    const stepsLeft = action === 'replace' ? 2 : 1;
    const resource = { address, action, state: 'pending' as const, startedAfterMs: 0, durationMs: 0, stepsLeft };
    this.tracked.set(address, resource);
    return resource;
  }
}
