import {
  describeProblem,
  failure,
  hasFinalizer,
  isFinal,
  keyOf,
  MAX_RUN_NAME_LENGTH,
  RUN_FINALIZER,
  runSpec,
  stackOf,
  STORED_BYTES_ANNOTATION,
  validate,
  type Run,
  type RunStatus,
} from '@terrapulse/api';
import { fail, moveTo, type Decision, type RunFacts } from './decision';

/** A restore brings Runs back without their status. What a control plane has marked is never taken for a new request. */
export function isNewRequest(run: Run): boolean {
  return (
    !run.status &&
    !hasFinalizer(run, RUN_FINALIZER) &&
    run.metadata.annotations?.[STORED_BYTES_ANNOTATION] === undefined
  );
}

/** Keeps a Run that a user made in the queue of its Stack, which admits one Run at a time. */
export function awaitAdmission(status: RunStatus, { run, stack, now }: RunFacts): Decision {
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
      'Create the Stack first, and then a new Run.',
    );
  }
  const { lastRun, failure: trouble, retry } = stack.status ?? {};
  // A Run that failed holds nothing up. A source or a state that cannot be used does.
  const blocks = trouble && trouble.message !== retry?.last.message && !stack.status?.waitingFor;
  const why =
    lastRun?.phase && !isFinal(lastRun.phase)
      ? `Waiting for Run ${lastRun.name}, which is ${lastRun.phase}.`
      : `Waiting for ${name} to admit it${blocks ? `: ${trouble.reason}: ${trouble.message}` : '.'}`;
  return { status: moveTo({ ...status, trigger: 'OneOff' }, 'admit', why, now), effects: [] };
}
