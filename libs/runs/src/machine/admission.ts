import {
  awaitsAdmission,
  describeProblem,
  findCondition,
  hasFinalizer,
  isFinal,
  isPreview,
  keyOf,
  MAX_RUN_NAME_LENGTH,
  readsState,
  RUN_FINALIZER,
  runSpec,
  stackOf,
  STORED_BYTES_ANNOTATION,
  validate,
  type Run,
  type RunStatus,
} from '@terrapulse/api';
import { failure } from '@terrapulse/failures';
import { durationMs } from '@terrapulse/text';
import { atCurrentStage, blockedBy, fail, finish, moveTo, type Decision } from './decision';
import { recoveryRefusal } from '../recovery';
import type { RunContext, Unadmitted } from './state';

/**
 * If a Stack is blocked by a failure that is not retried, a one-off Run (one that a user creates) waits this long and
 * then fails too. The Run does not fail at once, because creating it makes the Stack fetch its source again, and the
 * new source may fix the failure.
 */
const REFETCH_WAIT_MS = 10_000;

/**
 * Whether a user has just created this Run. A new Run has no status. A Run that was restored from a backup has no
 * status either, but must not run again. A restored Run is recognised by the finalizer or the annotation that the
 * control plane gave it before the backup.
 */
function isNewRequest(run: Run): boolean {
  return (
    !run.status &&
    !hasFinalizer(run, RUN_FINALIZER) &&
    run.metadata.annotations?.[STORED_BYTES_ANNOTATION] === undefined
  );
}

/**
 * Handles a Run that its Stack does not name in `status.lastRun`. A new one-off Run waits until the Stack admits it by
 * naming it there. Any other Run is cancelled.
 */
export function awaitAdmission(status: RunStatus, { ledger }: Unadmitted, context: RunContext): Decision {
  const { run, stack, timeouts, leaderSince, now } = context;
  if (isPreview(run)) {
    const message = 'The pull request has moved on or is closed, so it no longer needs this preview.';
    return finish({ ...status, trigger: 'Preview' }, 'Superseded', message, now);
  }
  if (!isNewRequest(run) && !awaitsAdmission(run)) {
    const why = run.status
      ? 'was deleted, or has moved on to another Run'
      : 'does not know this Run, which may come from a backup';
    return finish(status, 'Cancelled', `Stack ${keyOf(stackOf(run))} ${why}.`, now);
  }
  const refuse = (message: string, hint: string): Decision =>
    fail(status, failure('InvalidSpec', { message, hint }), now);
  const name = `Stack ${keyOf(stackOf(run))}`;
  const checked = validate(runSpec, run.spec);
  if (!checked.valid) return refuse(checked.problems.map(describeProblem).join('; '), 'Create a Run without that.');
  if (run.metadata.name.length > MAX_RUN_NAME_LENGTH) {
    return refuse(`The name of a Run may have ${MAX_RUN_NAME_LENGTH} characters.`, 'Create one with a shorter name.');
  }
  if (!stack || stack.metadata.deletionTimestamp) {
    return refuse(
      `${name} ${stack ? 'is being deleted' : 'does not exist'}.`,
      stack && run.spec.recover
        ? 'Abandon the Stack, create it again, and recover that.'
        : 'Create the Stack first, and then a new Run.',
    );
  }
  const { lastRun, stateReader, failure: stackFailure, blocked } = stack.status ?? {};
  // A recovery imports the resources that a killed apply left out of the state. It is refused if the Stack's ledger
  // (its record of applies) shows no killed apply. But the ledger is updated only a moment after the killed Run has
  // ended, so do not refuse a recovery during that moment.
  const settling = ledger?.apply?.stage === 'open' && lastRun?.phase !== 'Applying';
  const refusal = ledger && !settling ? recoveryRefusal(run, ledger) : undefined;
  if (refusal) return fail({ ...status, trigger: 'OneOff' }, atCurrentStage(status, refusal), now);
  const working =
    lastRun?.phase && !isFinal(lastRun.phase) ? `Run ${lastRun.name}, which is ${lastRun.phase}` : undefined;
  const ahead = readsState(run.spec) ? stateReader && `Run ${stateReader.name}, which reads the state` : working;
  const queued = moveTo(
    { ...status, trigger: 'OneOff' },
    'admit',
    `Waiting for ${ahead ?? `${name} to admit it`}.`,
    now,
  );
  if (ahead !== undefined || !blocked || !stackFailure) return { status: queued, effects: [] };
  const since = Math.max(
    Date.parse(queued.startedAt),
    Date.parse(findCondition(stack.status, 'Ready')?.lastTransitionTime ?? ''),
    leaderSince,
  );
  const deadline = since + (stackFailure.terminal ? REFETCH_WAIT_MS : durationMs(timeouts.schedule));
  return now >= deadline
    ? fail(queued, stackFailure, now)
    : { status: blockedBy(queued, stackFailure), effects: [], revisitAt: deadline };
}
