import {
  buildAccount,
  findCondition,
  isFinal,
  isLastRun,
  waitsForPerson,
  type Run,
  type Stack,
  type StackStatus,
} from '@terrapulse/api';
import { stampConditions } from '@terrapulse/controller';
import type { Failure } from '@terrapulse/failures';
import { isSuperseded } from './active-run';
import type { StackDecision, StackFacts, Step } from './decision';
import { driftedCondition, lastCheckOf, nextCheckAt } from './drift';
import { recordLastRun } from './last-run';
import { nextStep } from './next-step';
import { readyWhileSuspended, suspendedCondition } from './suspension';
import { conditionsOf, failing, forDeletedStack, type UnstampedCondition, type Readiness } from './readiness';

/**
 * Returns a Stack's new status and the action to perform. The status includes `account`, the summary for users. Pure.
 */
export function decide(facts: StackFacts): StackDecision {
  const { stack, runs, inputs, wait } = facts;
  const decision = decideStatus(facts);
  const { status } = decision;
  const run = runs.find((one) => isLastRun(status.lastRun, one));
  // `status.waitingFor` lists the Stacks that this Stack waits for, and `blockers` explains that wait to users. While
  // the source is being fetched, `waitingFor` is not updated. So keep the stored `blockers` too, or the two could
  // disagree.
  const blockers = inputs.state === 'fetching' ? stack.status?.account?.blockers : wait?.blockers;
  const isChecking = status.lastRun?.trigger === 'Drift' && !isFinal(status.lastRun.phase);
  const account = buildAccount(
    { ...stack, status },
    {
      run,
      blockers: status.waitingFor && blockers,
      fetchDelay: inputs.state === 'fetching' ? inputs.delay : undefined,
      nextCheckAt: isChecking ? undefined : nextCheckAt(status, facts),
    },
  );
  return { ...decision, status: { ...status, account } };
}

function decideStatus(facts: StackFacts): StackDecision {
  const { stack, runs, inputs, now } = facts;
  const stored = stack.status ?? {};
  const last = runs.find((run) => isLastRun(stored.lastRun, run));
  const recorded = { ...recordLastRun(stored, last, facts), lastCheck: lastCheckOf(stored, last) };
  const active = isFinal(recorded.lastRun?.phase) ? undefined : last;

  const step = nextStep(withoutResolvedDoubt(recorded, active, facts), active, facts);

  const decision = { action: step.action, revisitAt: step.revisitAt };
  const status: StackStatus = {
    ...step.status,
    state: facts.state,
    dependencies: inputs.state === 'fetching' ? recorded.dependencies : facts.dependencies,
    pendingPlan: pendingPlanOf(step, active, stack),
  };
  const drifted = driftedCondition(status, last, facts.scheduling);
  const readiness = shownReadiness(step, active, facts);
  // If there is no new readiness (ready, progressing or failing), keep the conditions as they are, but still update
  // `Drifted`. That condition comes from the last Run's result. An ended Run is dropped from the cache of Runs, so a
  // later reconcile could not see that result.
  if (!readiness) return { ...decision, status: last && drifted ? withCondition(status, drifted, now) : status };
  const others = [drifted, suspendedCondition(status, active, facts)];
  const isBlocked = readiness.state === 'failing' && (facts.blocked !== undefined || inputs.state === 'failed');
  const shown = withReadiness({ ...stack, status }, readiness, others, now);
  return { ...decision, status: { ...shown, blocked: isBlocked || undefined } };
}

/**
 * Returns whether the status shows the Stack as ready, progressing or failing. Normally `nextStep` decides that. Its
 * answer can be overridden by an error of the last reconcile (`obstacle`), or by a suspension.
 */
function shownReadiness(
  { status, readiness }: Step,
  active: Run | undefined,
  facts: StackFacts,
): Readiness | undefined {
  const { stack, obstacle, destroy } = facts;
  let shown = readiness;
  if (obstacle && readiness?.state !== 'failing') shown = failing(obstacle);
  else if (readiness?.state !== 'ready') shown = readyWhileSuspended(status, active, facts) ?? readiness;
  return shown && destroy ? forDeletedStack(shown, stack.metadata) : shown;
}

/** Returns the active Run's plan if it waits for approval, and the Run is not being superseded (told to stop). */
function pendingPlanOf({ status, action }: Step, active: Run | undefined, stack: Stack): StackStatus['pendingPlan'] {
  if (!active || action?.type === 'supersede' || isSuperseded(active)) return undefined;
  return waitsForPerson(active, { ...stack, status }) ? active.status?.plan : undefined;
}

/**
 * Returns the status for a reconcile that failed before it could decide. The status shows `obstacle` as the Stack's
 * failure, and keeps all other fields. Pure.
 */
export function statusWithObstacle(stack: Stack, obstacle: Failure, now: number): StackStatus {
  const { metadata, status } = stack;
  const readiness = metadata.deletionTimestamp ? forDeletedStack(failing(obstacle), metadata) : failing(obstacle);
  const others = [findCondition(status, 'Drifted'), findCondition(status, 'Suspended')];
  const shown = withReadiness(stack, readiness, others, now);
  return { ...shown, account: buildAccount({ ...stack, status: shown }) };
}

/**
 * Returns the status with the conditions and failure that `readiness` implies. `others` are the remaining conditions.
 */
function withReadiness(
  { metadata, status }: Stack,
  readiness: Readiness,
  others: (UnstampedCondition | undefined)[],
  now: number,
): StackStatus {
  const observedGeneration = metadata.generation ?? 0;
  const wanted = [...conditionsOf(readiness), ...others].flatMap((one) => (one ? { ...one, observedGeneration } : []));
  const hasFailed = readiness.state === 'failing' && !readiness.waitingFor;
  const unrecovered = readiness.state === 'ready' ? undefined : status?.recoveringFrom;
  return {
    ...status,
    recoveringFrom: hasFailed ? readiness.failure.reason : unrecovered,
    observedGeneration,
    conditions: stampConditions(wanted, status?.conditions, now),
    failure: readiness.state === 'failing' ? readiness.failure : undefined,
    waitingFor: readiness.state === 'progressing' ? undefined : readiness.waitingFor,
  };
}

function withCondition(status: StackStatus, wanted: UnstampedCondition, now: number): StackStatus {
  const { conditions = [], observedGeneration } = status;
  const [stamped] = stampConditions([{ ...wanted, observedGeneration }], conditions, now);
  const all = new Map([...conditions, ...(stamped ? [stamped] : [])].map((condition) => [condition.type, condition]));
  return { ...status, conditions: [...all.values()] };
}

/**
 * Removes a `StateConflict` or `ApplyOutcomeUnknown` failure from the status once the failure no longer applies. Both
 * failures mean that the state may lack resources that an apply created. The failure is removed when a person has
 * restored the state or accepted it as it is, and the Stack also has a new Run or new inputs.
 */
function withoutResolvedDoubt(status: StackStatus, active: Run | undefined, facts: StackFacts): StackStatus {
  const { inputs, hasUnwrittenState, isDoubtDismissed } = facts;
  const reason = status.retry?.last.reason;
  const isOver = reason === 'StateConflict' ? !hasUnwrittenState : reason === 'ApplyOutcomeUnknown' && isDoubtDismissed;
  if (!isOver) return status;
  const movedOn =
    active !== undefined || (inputs.state === 'resolved' && inputs.fingerprint !== status.lastRun?.fingerprint);
  return movedOn ? { ...status, retry: undefined } : status;
}
