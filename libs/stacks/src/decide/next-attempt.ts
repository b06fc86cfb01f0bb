import type { StackStatus, Trigger } from '@terrapulse/api';
import type { ResolvedFacts, Step } from './decision';
import { leavesStateInDoubt } from './readiness';

/**
 * Returns the trigger of the Stack's next Run, and the value of `status.retry` to keep for that Run.
 *
 * Users ask for a retry, or for a refresh of the source, by annotating the Stack. `before` is the Stack's status so
 * far, and `status` is a copy of it that marks the latest requests as handled. So if the two differ in a `lastHandled…`
 * field, there is a new request.
 */
export function nextAttemptOf(
  status: StackStatus,
  before: StackStatus,
  { stack, inputs, retries, isDenialOutdated }: ResolvedFacts,
): { trigger: Trigger; retry: StackStatus['retry'] } {
  const { lastRun, retry } = status;
  const current = lastRun?.fingerprint === inputs.fingerprint;
  // `terrapulse serve --once` never retries on a timer (`retries` is false). Each time that the command starts, it asks
  // for a refresh of the source, and that request starts the next attempt.
  const isRerun = !retries && status.lastHandledRefresh !== before.lastHandledRefresh && !wasStopped(retry);
  const asked =
    isRerun ||
    isDenialOutdated === true ||
    status.lastHandledRequest !== before.lastHandledRequest ||
    lastRun?.generation !== stack.metadata.generation;
  const trigger = !lastRun ? 'Created' : !current ? 'InputsChanged' : asked ? 'Requested' : 'Retry';
  const keepsFailures = trigger === 'Retry' || (current && !lastRun.phase) || leavesStateInDoubt(retry?.last);
  return { trigger, retry: keepsFailures ? retry : undefined };
}

/** Returns whether a person cancelled the last Run, or `retry.limit` is used up. */
function wasStopped(retry: StackStatus['retry']): boolean {
  return retry !== undefined && (retry.last.reason === 'Cancelled' || (!retry.nextAt && !retry.last.terminal));
}

/**
 * Returns the decision for a Stack that is waiting for its next retry or has given up. Returns undefined if a Run may
 * start now.
 */
export function backoffStep(status: StackStatus, { retries, now }: ResolvedFacts): Step | undefined {
  const { lastRun, retry } = status;
  // A Run gets the phase Cancelled if someone cancels it or deletes it. Only cancelling also records a failure, which
  // keeps the Stack from retrying. After a deletion, the Stack starts a new Run.
  const cancelled = lastRun?.phase === 'Cancelled' && retry?.last.reason === 'Cancelled';
  if (!retry || !(lastRun?.phase === 'Failed' || lastRun?.trigger === 'OneOff' || cancelled)) return undefined;
  const dueAt = retry.nextAt === undefined || !retries ? undefined : Date.parse(retry.nextAt);
  if (dueAt !== undefined && now >= dueAt) return undefined;
  const next = dueAt === undefined ? undefined : `Attempt ${retry.failures + 1} starts at ${retry.nextAt ?? ''}.`;
  return { status, readiness: { state: 'failing', failure: retry.last, next }, revisitAt: dueAt };
}
