import {
  rewordForPool,
  awaitsAdmission,
  isFinal,
  stackOf,
  timestamp,
  type Condition,
  type Run,
  type RunStatus,
} from '@terrapulse/api';
import { stampConditions } from '@terrapulse/controller';
import type { Failure } from '@terrapulse/failures';
import { withRunName, withStackName } from '@terrapulse/text';
import { atCurrentStage, blockedBy, type Decision } from './decision';
import { withResourceOutcome } from '../progress/resource-outcome';
import { awaitAdmission } from './admission';
import { followApply } from './apply';
import { awaitApproval, revokeIfUnapproved } from './approval';
import { beginApply } from './begin-apply';
import { beginPlan, endPlan, followPlan } from './plan';
import { awaitRunner } from './runner';
import { rewordForStateCommand } from './state-command';
import type { RunContext, RunState } from './state';
import { endWithdrawn } from './withdrawal';

/** Takes one step of a Run's state machine, and returns the status to store and the effects to follow. Pure. */
export function decide(state: RunState, context: RunContext): Decision {
  const before = { ...startingStatus(context), failure: undefined };
  const decision = step(before, state, context);
  return { ...decision, status: completeStatus(decision.status, state, context) };
}

function step(status: RunStatus, state: RunState, context: RunContext): Decision {
  switch (state.type) {
    case 'withdrawn':
      return endWithdrawn(status, state, context);
    case 'unadmitted':
      return awaitAdmission(status, state, context);
    case 'awaitingPlanRunner':
      return awaitRunner(status, state.allocation, context);
    case 'readyToPlan':
      return beginPlan(status, state, context);
    case 'planning':
      return followPlan(status, state, context);
    case 'planEnded':
      return endPlan(status, state, context);
    case 'awaitingApproval':
      return awaitApproval(status, state, context);
    case 'awaitingApplyRunner':
      return revokeIfUnapproved(status, state, context) ?? awaitRunner(status, state.allocation, context);
    case 'readyToApply':
      return revokeIfUnapproved(status, state, context) ?? beginApply(status, state, context);
    case 'applying':
      return followApply(status, state, context);
  }
}

/**
 * Returns the status from which this reconcile starts, which is normally the Run's stored status. A Run that is just
 * starting also gets the fields that its Stack has chosen for it (`admission`), such as the trigger and the revision. A
 * Run that the Stack created starts at once. A Run that a user created starts when the Stack gives it its turn.
 */
function startingStatus({ run, admission, now }: RunContext): RunStatus {
  if (run.status && !(admission && awaitsAdmission(run))) return run.status;
  const { trigger, revision, target, basis, destroy, options, planAs } = admission ?? {};
  const initial = {
    phase: 'Queued',
    stage: 'admit',
    message: '',
    startedAt: timestamp(now),
    timeline: [],
  } satisfies RunStatus;
  return { ...(run.status ?? initial), trigger, revision, target, basis, destroy, options, planAs };
}

/**
 * Completes the status that a step has produced. It adds the last reconcile's error (`obstacle`) and the `Succeeded`
 * condition, and puts the Stack's and the Run's names into the failure's hint. If the Run has ended, it also gives each
 * resource its final state.
 */
function completeStatus(decided: RunStatus, state: RunState, { run, obstacle, now }: RunContext): RunStatus {
  let status = decided;
  if (isFinal(status.phase))
    status = withResourceOutcome(status, state.type === 'applying' && state.report?.outcome !== undefined);
  else if (obstacle && !status.failure) status = blockedBy(status, atCurrentStage(status, obstacle));
  status = withUsableHint(status, run);
  return { ...status, conditions: stampConditions([succeededCondition(status)], run.status?.conditions, now) };
}

/**
 * Puts the names of the Stack and the Run into a failure's hint. If the runner belongs to a RunnerPool, the hint is
 * reworded to refer to that pool.
 */
function withUsableHint(status: RunStatus, run: Run): RunStatus {
  if (!status.failure) return status;
  const { pool, shared } = status.runner ?? {};
  const found = rewordForStateCommand(status.failure, status);
  const worded = shared && pool !== undefined ? rewordForPool(found, pool) : found;
  const cause = status.planAs === 'Reader' && status.approver === undefined ? rewordForPlanAs(worded) : worded;
  const hint = withRunName(withStackName(cause.hint, stackOf(run)), run.metadata);
  return { ...status, failure: { ...cause, hint } };
}

/** Makes a failure of the plan's runner refer to `spec.planAs`, because that runner is not made from `spec.runner`. */
function rewordForPlanAs(cause: Failure): Failure {
  const reword = (text: string): string => text.replace(/\bspec\.runner\b/g, 'spec.planAs');
  return { ...cause, message: reword(cause.message), hint: reword(cause.hint) };
}

function succeededCondition({ phase, failure: cause, message }: RunStatus): Omit<Condition, 'lastTransitionTime'> {
  const status = !isFinal(phase) ? 'Unknown' : phase === 'Succeeded' ? 'True' : 'False';
  return { type: 'Succeeded', status, reason: cause?.reason ?? phase, message };
}
