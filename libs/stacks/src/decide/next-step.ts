import {
  awaitsAdmission,
  hasBegunApply,
  isCleanedUp,
  nextOneOff,
  REFRESH_REQUESTED_AT_ANNOTATION,
  REQUESTED_AT_ANNOTATION,
  type Run,
  type StackStatus,
} from '@terrapulse/api';
import { supersede, whileActive } from './active-run';
import type { StackFacts, Step } from './decision';
import { backoffStep, nextAttemptOf } from './next-attempt';
import { queued, waitingFor, withLastFailure } from './readiness';
import { whileSettled } from './settled';
import { admitOneOff, startRun } from './start-run';
import { whileSuspended } from './suspension';
import { whileFetching, whileInputsFail } from './unresolved-inputs';

/**
 * How often a blocked Stack is checked again. A Stack can be blocked because its state Secret is missing. If someone
 * restores that Secret without Terrapulse's label, no watch reports the change, so the Stack has to poll.
 */
const BLOCKED_POLL_MS = 10_000;

/**
 * Decides what a Stack does next. The numbered checks are in order of precedence, and the first that matches decides.
 * Pure.
 *
 * Users ask for a retry, or for a refresh of the source, by annotating the Stack. The local variable `status` is a copy
 * of `before` that marks those requests as handled. A check that cannot act on a request yet returns `before`, so that
 * the request is still pending in the next reconcile.
 */
export function nextStep(before: StackStatus, active: Run | undefined, given: StackFacts): Step {
  const { stack, inputs, runs, scheduling, blocked, wait, destroy, quietAt, now } = given;
  const status = {
    ...before,
    lastHandledRequest: stack.metadata.annotations?.[REQUESTED_AT_ANNOTATION],
    lastHandledRefresh: stack.metadata.annotations?.[REFRESH_REQUESTED_AT_ANNOTATION],
    sourceOutage: undefined,
  };

  // 1. If the Stack is blocked, for example because its state is missing, stop everything except an apply that has
  // already begun.
  if (blocked && !hasBegunApply(active?.status)) {
    const readiness = { state: 'failing', failure: blocked } as const;
    return { status, readiness, action: supersede(active), revisitAt: now + BLOCKED_POLL_MS };
  }

  // 2. The spec has to be valid, and the source and inputs have to be known.
  if (inputs.state === 'fetching') return whileFetching(before, active, { ...given, inputs });
  if (inputs.state === 'failed') return whileInputsFail({ before, status }, active, { ...given, inputs });
  const facts = { ...given, inputs };

  // 3. An active Run goes on, or is superseded (told to stop).
  if (active) return whileActive(status, active, facts);

  // 4. If the inputs are already applied, only a drift check or a one-off Run (which a user creates) can start.
  const oneOff = destroy ? undefined : nextOneOff(runs);
  const earlier = runs.find((run) => run.status && !isCleanedUp(run) && !awaitsAdmission(run));
  if (status.settled?.fingerprint === inputs.fingerprint) return whileSettled(status, { oneOff, earlier }, facts);

  // 5. Suspension, retry backoff and dependencies delay the Stack's own Runs, but not a one-off Run.
  const { trigger, retry } = nextAttemptOf(status, before, facts);
  const next = { ...status, retry };
  if (!oneOff) {
    if (scheduling.suspend) return whileSuspended(status, facts);
    const backoff = trigger === 'Retry' && backoffStep(status, facts);
    if (backoff) return backoff;
    if (wait) return { status: next, readiness: waitingFor(wait) };
  }

  // 6. If an earlier Run has not yet released its runner and the state's lock, wait for it.
  if (earlier) {
    const message = `Waiting for Run ${earlier.metadata.name} to end; \`terrapulse why\` on that Run says more.`;
    return { status: before, readiness: withLastFailure(next, queued(message)) };
  }

  // 7. If the inputs are being edited in quick succession, wait until the edits stop.
  if (!oneOff && quietAt !== undefined && now < quietAt) {
    const message = 'The inputs keep changing. A Run starts once they have been still for a moment.';
    return { status: before, readiness: withLastFailure(next, queued(message)), revisitAt: quietAt };
  }

  // 8. Start a Run. If an apply failed while correcting drift, `status.unmended` holds the fingerprint (hash) of that
  // apply's inputs. A retry with the same inputs keeps the trigger Drift, so that the approval rules for drift still
  // apply.
  const unsettled = { ...next, settled: undefined };
  const started = oneOff
    ? admitOneOff(unsettled, oneOff, facts)
    : startRun(unsettled, status.unmended === inputs.fingerprint ? 'Drift' : trigger, facts);
  const message = `Run ${started.status.lastRun?.name ?? ''} is about to start.`;
  return { ...started, readiness: withLastFailure(next, queued(message)) };
}
