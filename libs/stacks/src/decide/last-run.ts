import {
  hasBegunApply,
  hasConverged,
  isFinal,
  timestamp,
  type LastRun,
  type Scheduling,
  type Run,
  type RunStatus,
  type StackStatus,
} from '@terrapulse/api';
import { backoffMs, type Backoff } from '@terrapulse/controller';
import type { Failure, FailureReason } from '@terrapulse/failures';
import { durationMs } from '@terrapulse/text';
import type { StackFacts } from './decision';

type RecordingContext = Pick<StackFacts, 'scheduling' | 'now' | 'random'>;

/**
 * These failures mean that the state is missing, is in another backend, or belongs to another Stack. After one of them
 * the Stack's inputs no longer count as applied, even if the failed Run was only a drift check.
 */
const WRONG_STATE: FailureReason[] = ['StateMissing', 'BackendChanged', 'StateOwned'];

/** Records the phase of the last Run in the Stack's status. The Run's outcome is recorded once, when the Run ends. */
export function recordLastRun(status: StackStatus, run: Run | undefined, context: RecordingContext): StackStatus {
  const { lastRun } = status;
  if (!lastRun || isFinal(lastRun.phase)) return status;
  // The Run that `lastRun` names does not exist. A Stack names a Run before creating it, so if `lastRun` has no phase
  // yet, the Run is still to be created. Otherwise someone has deleted the Run, possibly during its apply.
  if (!run && !lastRun.phase) return status;
  if (!run)
    return {
      ...status,
      lastRun: { ...lastRun, phase: 'Cancelled' },
      ...(lastRun.phase === 'Applying' && { settled: undefined }),
    };
  const next = { ...status, lastRun: { ...lastRun, phase: run.status?.phase ?? 'Queued' } };
  return run.status && isFinal(run.status.phase) ? recordEnd(next, run.status, context) : next;
}

export function backoffOf({ retry }: Scheduling): Backoff {
  const initialMs = durationMs(retry.interval);
  return { initialMs, maxMs: Math.max(initialMs, durationMs(retry.maxInterval)) };
}

function recordEnd(before: StackStatus & { lastRun: LastRun }, run: RunStatus, context: RecordingContext): StackStatus {
  const { lastRun, settled } = before;
  const { phase, failure, engine = before.engine, moduleVersion } = run;
  const [applied, converged] = [hasBegunApply(run), hasConverged(run)];
  // Once a Run has applied, or has found nothing to change, record its engine (Terraform or OpenTofu), so that later
  // Runs use the same one. A different engine may not be able to read the state.
  const status = applied || converged ? { ...before, engine, moduleVersion } : before;
  if (converged) return { ...settle(status, lastRun, applied, context), lastAppliedRevision: lastRun.revision };
  if (phase === 'Succeeded' && lastRun.trigger !== 'OneOff') return settle(status, lastRun, false, context);
  // A refresh-only apply changes no resources, but it may change outputs. Dependent Stacks notice new outputs by
  // watching `status.settled.run`, so set that field to this Run's name.
  if (phase === 'Succeeded' && applied && run.options?.refreshOnly)
    return { ...status, settled: settled && { ...settled, run: lastRun.name } };
  const changedResources = applied && failure?.reason !== 'PlanStale';
  const unsettles = changedResources || (failure !== undefined && WRONG_STATE.includes(failure.reason));
  if (!unsettles && lastRun.trigger === 'OneOff') return status;
  if (unsettles || !settled) {
    const deniedBy = failure?.reason === 'PlanRejected' ? run.policy?.rulesHash : undefined;
    const unmended = lastRun.trigger === 'Drift' ? lastRun.fingerprint : status.unmended;
    return {
      ...status,
      settled: undefined,
      unmended,
      retry: failure ? { ...retryAfter(failure, status, context), deniedBy } : status.retry,
    };
  }
  // From here on, the Run is a drift check that changed nothing. If the check was superseded (stopped early), leave
  // `checkedAt` as it is, so that a check is still due.
  if (phase === 'Superseded') return status;
  const failedChecks = failure && !failure.terminal ? (settled.failedChecks ?? 0) + 1 : undefined;
  return { ...status, settled: { ...settled, checkedAt: timestamp(context.now), failedChecks } };
}

/**
 * Records in `status.settled` that the Run's inputs are applied. Pass `isNew` if the Run may have changed the outputs.
 * `settled.run`, which dependent Stacks watch for new outputs, is then set to this Run's name.
 */
function settle(
  status: StackStatus,
  { name, fingerprint, revision }: LastRun,
  isNew: boolean,
  { now }: RecordingContext,
): StackStatus {
  const run = isNew ? name : (status.settled?.run ?? name);
  return {
    ...status,
    retry: undefined,
    unmended: undefined,
    settled: { fingerprint, revision, run, checkedAt: timestamp(now) },
  };
}

/**
 * Returns `status.retry` after one more failure. With the default backoff, a Stack whose Runs all fail immediately
 * makes five attempts in two minutes.
 */
function retryAfter(
  failure: Failure,
  { retry }: StackStatus,
  { scheduling, now, random }: RecordingContext,
): NonNullable<StackStatus['retry']> {
  const failures = (retry?.failures ?? 0) + 1;
  const wait =
    failure.reason === 'PlanStale' && failures === 1 ? 0 : backoffMs(backoffOf(scheduling), failures, random);
  const givesUp = failure.terminal === true || (wait > 0 && failures > (scheduling.retry.limit ?? Infinity));
  return {
    failures,
    nextAt: givesUp ? undefined : timestamp(now + wait),
    first: retry?.first ?? failure,
    last: failure,
  };
}
