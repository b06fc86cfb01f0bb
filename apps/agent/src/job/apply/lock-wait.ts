import { explainLockError, lockErrorIn, type CommandResult, type LockError } from '@terrapulse/engine';
import type { PendingUnlock } from '@terrapulse/repairs';
import { formatDuration } from '@terrapulse/text';
import { pause } from '../../waiting';
import type { JobContext } from '../job-context';
import { probeLock, releaseLeftLock, type LockProbe } from '../repair/left-lock';
import { fetchRepairs } from '../repair/requests';

const POLL_MS = 1000;
/**
 * The longest pause between two checks of the lock. Each check starts an engine process. OpenTofu and Terraform use the
 * same maximum when they wait for a lock themselves.
 */
const MAX_PROBE_INTERVAL_MS = 16_000;

/**
 * Applies on the module's own backend, waiting up to `backend.lockTimeout` for the state lock.
 *
 * The agent does the waiting itself, instead of using the engine's `-lock-timeout`, for two reasons. First, a waiting
 * engine says who has the lock only when it gives up. Second, with some backends the engine keeps waiting after errors
 * that are not about the lock.
 *
 * An engine that did not get the lock has changed nothing, so it is safe to start it again once the lock is free.
 * `beforeRetry` is called before each new start.
 */
export async function applyWhenUnlocked<Result extends CommandResult>(
  context: JobContext,
  apply: () => Promise<Result>,
  beforeRetry = (): Promise<void> => context.beginApply(),
): Promise<Result> {
  const deadline = performance.now() + (context.assign.backend?.lockTimeoutMs ?? 0);
  for (;;) {
    const spawnedBefore = context.engine.spawned;
    const result = await apply().finally(async () => {
      // No engine starts if, for example, the job is interrupted just as the wait ends. There is then no new state, so
      // remove the mark that protects the job's folder from deletion.
      if (context.engine.spawned === spawnedBefore) await context.workspace.markUnsaved(false);
    });
    const lock = result.code === 1 ? lockErrorIn(result.errors) : undefined;
    if (!lock || lock.kind === 'failed' || context.progress.resources.hasBegun) return result;
    await context.workspace.markUnsaved(false);
    context.flushLog();
    await waitForLock(context, lock, deadline).finally(() => context.setLockWait(undefined));
    await beforeRetry();
  }
}

/** Waits until the apply should be tried again. Throws `StateLocked` at the deadline, or on an interrupt. */
async function waitForLock(context: JobContext, first: LockError, deadline: number): Promise<void> {
  const requests = new UnlockRequests(context);
  const limit = `The Run waits for up to ${formatDuration(context.assign.backend?.lockTimeoutMs ?? 0)} (backend.lockTimeout).`;
  let lock: LockProbe = first;
  for (let intervalMs = POLL_MS; lock.kind === 'held' || lock.kind === 'heldBySession'; intervalMs *= 2) {
    const locked = explainLockError(lock, 'apply', 'ApplyFailed');
    if (performance.now() >= deadline) throw locked;
    context.setLockWait({ ...locked.uncut, evidence: [...locked.uncut.evidence, limit] });
    const probeAt = Math.min(deadline, performance.now() + Math.min(intervalMs, MAX_PROBE_INTERVAL_MS));
    const unlock = await requests.next(probeAt);
    if (context.signal.aborted) throw locked;
    // The error can be ignored here. The person who asked for the unlock has been told that it failed, and if the
    // backend itself is failing, the apply will report that.
    if (unlock) await releaseLeftLock(context, { unlock }).catch(() => undefined);
    lock = await probeLock(context);
  }
}

/**
 * Polls the control plane for a request that a person has made with `terrapulse state unlock`. It polls in the
 * background, so that a lost connection does not block the apply.
 */
class UnlockRequests {
  private readonly context: JobContext;
  private fetching = false;
  private found: PendingUnlock | undefined;
  private handled: string | undefined;

  constructor(context: JobContext) {
    this.context = context;
  }

  /** Resolves to the next new request, or to undefined at `untilMs` or when the job is interrupted. */
  async next(untilMs: number): Promise<PendingUnlock | undefined> {
    while (performance.now() < untilMs && !this.context.signal.aborted) {
      void this.fetch();
      await pause(Math.min(POLL_MS, untilMs - performance.now()), this.context.signal);
      if (this.found && this.found.requestId !== this.handled) {
        this.handled = this.found.requestId;
        return this.found;
      }
    }
    return undefined;
  }

  private async fetch(): Promise<void> {
    if (this.fetching) return;
    this.fetching = true;
    this.found = (await fetchRepairs(this.context).catch(() => undefined))?.unlock;
    this.fetching = false;
  }
}
