import {
  HOLD_FIRST_PLAN_ANNOTATION,
  isBlankState,
  readsState,
  sha256,
  stackOf,
  timestamp,
  type RunStatus,
} from '@terrapulse/api';
import { failure, type Failure } from '@terrapulse/failures';
import { disruptionOf, type JobOutcome } from '@terrapulse/runners';
import { checkExpectedState, stateLocationOf, stateConflict, type Ledger } from '@terrapulse/state';
import { durationMs } from '@terrapulse/text';
import { atCurrentStage, fail, finish, moveTo, type Decision } from './decision';
import { holdOf } from '../holds/holds';
import { variableLosses } from '../holds/lost-variables';
import { describeWork, nextSlowTick, withReport } from '../progress/report';
import { recoveryRefusal } from '../recovery';
import { awaitApproval } from './approval';
import { JUDGING } from './policy';
import type { PlanEnded, Planning, ReadyToPlan, RunContext } from './state';

/**
 * Records the plan job in the status, together with the current `epoch` from the Stack's ledger (the Secret that tracks
 * its applies). The epoch is a counter that rises with each apply or edit of the state. If the epoch rises before this
 * plan is applied, the plan is out of date.
 */
export function beginPlan(before: RunStatus, { runner, ledger }: ReadyToPlan, { run, now }: RunContext): Decision {
  const status = { ...before, runner };
  const refusal = recoveryRefusal(run, ledger);
  if (refusal) return fail(status, atCurrentStage(status, refusal), now);
  const job = { kind: 'Plan', assignedAt: timestamp(now) } as const;
  const initialising = moveTo(status, 'init', 'Initialising.', now);
  return { status: { ...initialising, phase: 'Planning', job, epoch: ledger.epoch }, effects: ['assign'] };
}

/**
 * Shows a plan's progress. The Run fails as soon as its runner misses the heartbeat timeout. A plan changes nothing, so
 * it is safe to retry even if that runner is still working.
 */
export function followPlan(before: RunStatus, state: Planning, context: RunContext): Decision {
  const { job, runnerKey, health, report, ledger } = state;
  const { timeouts, obstacle, now } = context;
  const status = withReport(before, report);
  const wrongState = ledger && checkStateFound(status, ledger, context);
  if (wrongState) return fail(status, wrongState, now);
  const disruption = disruptionOf(health);
  if (disruption) return fail(status, atCurrentStage(status, disruption), now);
  const deadline = Date.parse(job.assignedAt) + durationMs(timeouts.plan);
  const message = describeWork(status, now);
  if (now >= deadline) {
    const timedOut = failure('StageTimeout', {
      message: `The plan did not finish within ${timeouts.plan} (timeouts.plan), though runner ${runnerKey} stayed in touch.`,
      evidence: [message],
    });
    return fail(status, atCurrentStage(status, obstacle ?? timedOut), now);
  }
  const silentAt = health.state === 'alive' ? health.silentAt : Infinity;
  const revisitAt = Math.min(deadline, nextSlowTick(status, now), silentAt);
  return { status: { ...status, message }, effects: ['assign'], revisitAt };
}

/** Checks a plan that has ended, records it in the status, and passes it on for approval. */
export function endPlan(before: RunStatus, state: PlanEnded, context: RunContext): Decision {
  const { health, report, outcome, ledger } = state;
  const { run, now } = context;
  const status = withReport(before, report);
  const refusal = checkStateFound(status, ledger, context) ?? checkStateUsable(status, state, context);
  if (refusal) return fail(status, refusal, now);
  if (outcome.type === 'failed') {
    const disruption = outcome.interrupted ? disruptionOf(health) : undefined;
    return fail(status, disruption ? atCurrentStage(status, disruption) : outcome.failure, now);
  }
  if (readsState(status.options)) return finish(status, 'Succeeded', 'Read the state.', now);
  if (status.planAs === 'RepairOnly')
    return finish(
      status,
      'Superseded',
      "The backend's lock and state have been seen to. A new Run makes the plan.",
      now,
    );
  if (run.spec.recover && !outcome.recovery) {
    const message = 'The runner made an ordinary plan, and not a recovery.';
    return fail(status, atCurrentStage(status, failure('ProtocolMismatch', { message })), now);
  }
  // The Run keeps its runner meanwhile, so that the same runner can go on to apply.
  if (state.policies.judgement.state === 'judging')
    return { status: moveTo(status, 'policy', JUDGING, now), effects: [] };
  return awaitApproval(withSavedPlan(status, outcome, state, context), state, context, health);
}

/** Returns a failure if the state has changed during the plan, or is not the state that the Stack last applied. */
function checkStateFound(status: RunStatus, ledger: Ledger, { run, spec }: RunContext): Failure | undefined {
  // A Run that only reads the state works beside applies. It shows the state as it was when it was read.
  if (ledger.epoch !== status.epoch && readsState(status.options)) return undefined;
  if (ledger.epoch !== status.epoch)
    return atCurrentStage(status, failure('PlanStale', { message: 'The state changed during the plan.' }));
  const found = status.state && stateLocationOf(status);
  if (!found) return undefined;
  const isNew = !ledger.home && isBlankState(status.state);
  const mustExist = spec?.backend.requireExistingState === true;
  return checkExpectedState(stackOf(run), ledger.home, isNew ? { ...found, lineage: undefined } : found, mustExist);
}

/**
 * Returns a failure if the plan must not be applied to this state. There are two cases. Another Stack may own the
 * state. Or an earlier apply failed to write its state to the module's own backend, and the copy that Terrapulse saved
 * has not been restored yet.
 */
function checkStateUsable(
  status: RunStatus,
  { outcome, ledger: { unwritten }, ownership }: PlanEnded,
  { run }: RunContext,
): Failure | undefined {
  if (readsState(status.options)) return undefined;
  if (ownership.refusal && !status.options?.planOnly) return ownership.refusal;
  if (unwritten?.managed !== false || unwritten.optional) return undefined;
  // The backend's state lacks the last apply's resources, so applying this plan would create them a second time.
  const cause = outcome.type === 'failed' && outcome.failure.reason !== 'StateConflict' ? outcome.failure : undefined;
  return stateConflict(stackOf(run), unwritten, cause);
}

function withSavedPlan(
  status: RunStatus,
  { hasChanges, changes, variables, recovery, madeAgain }: JobOutcome & { type: 'planned' },
  { ledger, ownership, fingerprint }: PlanEnded,
  { run, spec, stack }: RunContext,
): RunStatus {
  const basis = status.basis && { ...status.basis, inPlan: variables };
  // A Run makes only one plan, so an id made from the Run's uid is unique.
  const id = `plan-${sha256(run.metadata.uid).slice(0, 10)}`;
  const planContext = { stack: stackOf(run), status: { ...status, basis }, spec, ledger, ownership, madeAgain };
  const firstPlanHold = stack?.metadata.annotations?.[HOLD_FIRST_PLAN_ANNOTATION];
  const hold = hasChanges ? holdOf(changes, { ...planContext, firstPlanHold }) : undefined;
  const lostVariables =
    status.destroy || status.options?.stateCommand ? [] : variableLosses(ledger.basis, basis).map(({ text }) => text);
  const warnings = [...lostVariables.filter((text) => !hold?.includes(text)), ...(status.warnings ?? [])];
  return {
    ...status,
    basis,
    recovery: run.spec.recover && recovery,
    resources: undefined,
    warnings: warnings.length > 0 ? warnings : undefined,
    plan: hasChanges ? { id, changes, hold, fingerprint } : undefined,
  };
}
