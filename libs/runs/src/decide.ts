import {
  approverOf,
  commandFor,
  describeChanges,
  failure,
  hasBegunApply,
  isFinal,
  keyOf,
  stackOf,
  SUPERSEDED_ANNOTATION,
  timestamp,
  withStackName,
  type Condition,
  type RunStatus,
} from '@terrapulse/api';
import { stampConditions } from '@terrapulse/platform';
import { beginApply } from './decide-admission';
import { followApply } from './decide-apply';
import { beginPlan, followPlan } from './decide-plan';
import { obtainRunner } from './decide-runner';
import { during, fail, finish, heldUp, moveTo, type Decision, type RunFacts } from './decision';

/** The Run state machine. Pure: it takes as many steps as the facts allow, and returns where they end. */
export function decide(facts: RunFacts): Decision {
  const before = facts.run.status;
  if (before && isFinal(before.phase)) return { status: before, effects: [] };
  const decision = step({ ...(before ?? initialStatus(facts)), failure: undefined }, facts);
  let { status } = decision;
  if (facts.obstacle && !status.failure && !isFinal(status.phase))
    status = heldUp(status, during(status, facts.obstacle));
  if (status.failure)
    status = {
      ...status,
      failure: { ...status.failure, hint: withStackName(status.failure.hint, stackOf(facts.run)) },
    };
  const conditions = stampConditions([succeeded(status)], before?.conditions, facts.now);
  return { ...decision, status: { ...status, conditions } };
}

function initialStatus({ admission, now }: RunFacts): RunStatus {
  const { trigger, revision, target, destroy } = admission ?? {};
  const admitted = { trigger, revision, target, destroy };
  return { phase: 'Queued', stage: 'admit', message: '', ...admitted, startedAt: timestamp(now), timeline: [] };
}

function step(status: RunStatus, facts: RunFacts): Decision {
  if (hasBegunApply(status)) return followApply(status, facts);
  const withdrawn = withdrawal(status, facts);
  if (withdrawn) return withdrawn;
  if (status.phase === 'Planning') return followPlan(status, facts, (planned) => seekApproval(planned, facts));
  if (status.phase === 'AwaitingApproval') return seekApproval(status, facts);
  const { run, stack, gate } = facts;
  const entered = gate !== undefined && (!('entered' in gate) || gate.entered);
  if (status.phase === 'Applying' && !entered && approverOf(run, status.plan, stack) === undefined) {
    // The approval was withdrawn while the Run waited for a runner or the lock.
    return seekApproval({ ...status, approver: undefined }, facts);
  }
  const begin = status.phase === 'Applying' ? beginApply : beginPlan;
  return obtainRunner(status, facts, (ready) => begin(ready, facts));
}

/** The ways in which a Run ends without failing, at any time before its apply. */
function withdrawal(status: RunStatus, { run, admission, now }: RunFacts): Decision | undefined {
  if (run.metadata.deletionTimestamp) return finish(status, 'Cancelled', 'The Run was deleted.', now);
  if (run.spec.cancel) {
    const message = 'The Run was cancelled before it had applied anything.';
    return fail(status, during(status, failure('Cancelled', { message })), now);
  }
  if (run.metadata.annotations?.[SUPERSEDED_ANNOTATION] !== undefined) {
    return finish(
      status,
      'Superseded',
      "The Stack's source, inputs or state changed, so this plan will not be applied.",
      now,
    );
  }
  if (admission) return undefined;
  const stack = keyOf(stackOf(run));
  if (run.status)
    return finish(status, 'Cancelled', `Stack ${stack} was deleted, or has moved on to another Run.`, now);
  const message = `Stack ${stack} did not ask for this Run, and only its own Runs are executed.`;
  return fail(
    status,
    failure('InvalidSpec', { message, hint: 'Change the Stack, and it makes a Run by itself.' }),
    now,
  );
}

function seekApproval(status: RunStatus, facts: RunFacts): Decision {
  const { run, stack, now } = facts;
  const { plan } = status;
  if (!plan) return finish(status, 'Succeeded', 'No changes.', now);
  const { approval } = run.spec;
  const approver = approverOf(run, plan, stack);
  if (approver !== undefined) {
    // The runner that planned is kept if it is still there and fit. It has the files, and has run init.
    const health = facts.runner?.health;
    const approved: RunStatus = { ...status, phase: 'Applying', approver, job: undefined };
    if (health?.state === 'alive' && !health.stopping) return step(approved, facts);
    return {
      status: moveTo({ ...approved, runner: undefined }, 'admit', `Approved by ${approver}.`, now),
      effects: [],
    };
  }
  const message = [
    `Plan ${plan.id} (${describeChanges(plan.changes)}) is waiting.`,
    ...(plan.hold === undefined ? [] : [`${plan.hold} So a person must approve it.`]),
    ...(approval ? [`The approval in spec.approval is for another plan, ${approval.planId}.`] : []),
    `Read it with ${commandFor('plan', stackOf(run))}, then run ${commandFor('approve', stackOf(run))}.`,
  ].join(' ');
  const waiting = moveTo(status, 'approval', message, now);
  return { status: { ...waiting, phase: 'AwaitingApproval', runner: undefined, job: undefined }, effects: [] };
}

function succeeded({ phase, failure: cause, message }: RunStatus): Omit<Condition, 'lastTransitionTime'> {
  const status = !isFinal(phase) ? 'Unknown' : phase === 'Succeeded' ? 'True' : 'False';
  return { type: 'Succeeded', status, reason: cause?.reason ?? phase, message };
}
