import {
  approverOf,
  DEFAULT_SCHEDULING,
  describeChanges,
  describeWaveWait,
  hasConfirmedPlan,
  isBlockedBySuspension,
  approverByPlanId,
  stackOf,
  timestamp,
  waitsForWave,
  whyPersonMustApprove,
  type Plan,
  type RunStatus,
} from '@terrapulse/api';
import { earliest } from '@terrapulse/controller';
import type { RunnerHealth } from '@terrapulse/runners';
import { commandFor, durationMs } from '@terrapulse/text';
import { blockedBy, finish, moveTo, type Decision } from './decision';
import { describeIncomplete } from '../recovery';
import { startLocking } from './begin-apply';
import { allowsApply, isHeldSinceApproval, JUDGING, refuseByPolicy, windowOf, withVerdict } from './policy';
import type { ApprovalRules, AwaitingApplyRunner, ReadyToApply, RunContext } from './state';

/**
 * A label on a namespace can turn automatic approval off. Namespaces are not watched, so a Run that waits because of
 * that label reads the label again at this interval.
 */
const NAMESPACE_POLL_MS = 60_000;

/**
 * Decides what becomes of a finished plan. The Run ends if there is nothing to apply, or the plan is denied or has
 * expired. It moves to `Applying` if the plan is approved. Otherwise it waits. `planRunner` is passed while the Run still has the runner
 * that made the plan.
 */
export function awaitApproval(
  before: RunStatus,
  rules: ApprovalRules,
  context: RunContext,
  planRunner?: RunnerHealth,
): Decision {
  const { spec, now } = context;
  const status = withRules(before, rules);
  if (!status.plan) {
    const unchanged = status.recovery ? 'No changes: the state has all that the killed apply made.' : 'No changes.';
    return finish(status, 'Succeeded', describeIncomplete(status, stackOf(context.run)) ?? unchanged, now);
  }
  const refusal = refuseByPolicy(status, status.plan, rules.policies, now);
  if (refusal) return refusal;
  const summary = `${status.plan.id} (${describeChanges(status.plan.changes)})`;
  if (status.options?.planOnly) return finish(status, 'Succeeded', `Made ${summary}, which is only for reading.`, now);
  if (isHeldSinceApproval(context.run, before, status)) {
    const why = `Plan ${summary} was approved before a Policy held it, so it will not be applied. ${status.plan.policyHold ?? ''}`;
    return finish({ ...status, approver: undefined }, 'Superseded', why, now);
  }
  const { expiresAfter } = (spec ?? DEFAULT_SCHEDULING).approval;
  const since = status.timeline.find(({ stage }) => stage === 'approval')?.startedAt ?? timestamp(now);
  const expiresAt = Date.parse(since) + durationMs(expiresAfter);
  if (now >= expiresAt) {
    return finish(
      status,
      'Superseded',
      `Plan ${summary} expired after ${expiresAfter} (approval.expiresAfter), and will not be applied.`,
      now,
    );
  }
  const approver = effectiveApprover(status, rules, context);
  if (approver !== undefined) {
    const applying: RunStatus = { ...status, phase: 'Applying', approver, job: undefined };
    // The runner that planned already has the files and has run `init`, so it applies too if it is healthy. With
    // `planAs`, that runner has the wrong identity.
    if (planRunner?.state === 'alive' && !planRunner.stopping && !status.planAs) {
      return planRunner.connected
        ? { status: startLocking(applying, now), effects: [], revisitAt: now }
        : { status: applying, effects: [], revisitAt: planRunner.silentAt };
    }
    return {
      status: moveTo({ ...applying, runner: undefined }, 'admit', `Approved by ${approver}.`, now),
      effects: [],
    };
  }
  return keepWaiting(status, { ...status.plan, expiresAt: timestamp(expiresAt) }, rules, context);
}

/** Releases the Run's runner, and says what the plan waits for. */
function keepWaiting(
  status: RunStatus,
  plan: Plan & { expiresAt: string },
  { policies: { judgement, closed } }: ApprovalRules,
  context: RunContext,
): Decision {
  const { now } = context;
  const expiresAt = Date.parse(plan.expiresAt);
  const window = closed && windowOf(closed, expiresAt);
  const approver = judgement.state === 'judged' ? confirmedApprover(status, context) : undefined;
  const describeUnapproved = (): string =>
    judgement.state === 'judging' ? JUDGING : describeWait(plan, status, context);
  const wait = approver === undefined ? describeUnapproved() : `It is approved by ${approver}.`;
  const message = [`Plan ${plan.id} (${describeChanges(plan.changes)}) is waiting.`, wait, window?.message];
  const failed = judgement.state === 'failed' ? judgement : undefined;
  const waiting: RunStatus = {
    ...moveTo(status, 'approval', message.filter(Boolean).join(' '), now),
    phase: 'AwaitingApproval',
    plan: { ...plan, window: approver === undefined ? undefined : window },
    runner: undefined,
    job: undefined,
  };
  const pollAt = plan.needsApprover ? now + NAMESPACE_POLL_MS : undefined;
  return {
    status: blockedBy(waiting, failed?.failure),
    effects: [],
    revisitAt: earliest(expiresAt, pollAt, closed?.until, failed?.retryAt),
  };
}

/**
 * Sends an approved plan back to waiting for approval, if the approval was withdrawn, the Stack was suspended, a
 * Policy changed or a window closed. Each can happen while the Run waits for a runner or for the lock. Once the apply is registered in the Stack's ledger (the
 * Secret that tracks its applies), the apply counts as started, and the approval is no longer checked.
 */
export function revokeIfUnapproved(
  status: RunStatus,
  state: AwaitingApplyRunner | ReadyToApply,
  context: RunContext,
): Decision | undefined {
  const { readiness } = state;
  const isPastApproval = readiness !== undefined && (!('registered' in readiness) || readiness.registered);
  const ruled = withRules(status, state);
  const isApproved = effectiveApprover(ruled, state, context) !== undefined;
  if (isPastApproval || (isApproved && !isHeldSinceApproval(context.run, status, ruled))) return undefined;
  return awaitApproval({ ...status, approver: undefined }, state, context);
}

/**
 * Returns who approved the plan, or undefined if the plan may not be applied now. Every path from a plan to an apply
 * calls this function.
 */
function effectiveApprover(status: RunStatus, { policies }: ApprovalRules, context: RunContext): string | undefined {
  return allowsApply(policies) ? confirmedApprover(status, context) : undefined;
}

/**
 * Returns who approved the plan, unless something other than a Policy stands in the way. If a person approved the plan
 * by its id, the approval counts only after the Stack has read its inputs again and found them unchanged.
 */
function confirmedApprover(status: RunStatus, context: RunContext): string | undefined {
  const { plan } = status;
  const { stack } = context;
  const run = { ...context.run, status };
  if (!plan || isBlockedBySuspension(run, stack) || waitsForWave(run, plan, stack)) return undefined;
  const unconfirmed = approverByPlanId(run, plan, stack) !== undefined && !hasConfirmedPlan(stack, plan.id);
  return unconfirmed ? undefined : approverOf(run, plan, stack);
}

/**
 * Copies the rules into the plan's status. The CLI and the Stack read them there, so they agree with the Run on whether
 * the plan needs a person.
 */
function withRules(status: RunStatus, { requiresApproval, review, wave, policies }: ApprovalRules): RunStatus {
  const needsApprover = requiresApproval || undefined;
  const plan = status.plan && { ...status.plan, needsApprover, review, wave, window: undefined };
  return withVerdict({ ...status, plan }, policies);
}

function describeWait(plan: Plan, status: RunStatus, context: RunContext): string {
  const { run, stack } = context;
  const approver = approverOf({ ...run, status }, plan, stack);
  if (approver !== undefined) {
    if (waitsForWave(run, plan, stack) && !isBlockedBySuspension(run, stack)) return describeWaveWait(run);
    return isBlockedBySuspension(run, stack)
      ? `It is approved by ${approver}, but the Stack is suspended; ${commandFor('resume', stackOf(run))} lets it apply.`
      : `It is approved by ${approver}, and applies once the Stack has seen that its source and inputs are unchanged.`;
  }
  const subject = status.trigger === 'OneOff' ? run.metadata : stackOf(run);
  return [
    ...whyPersonMustApprove(plan, stack, { trigger: status.trigger, approvedPlanId: run.spec.approval?.planId }),
    `Read it with ${commandFor('plan', subject)}, then run ${commandFor('approve', subject)}.`,
    describeIncomplete(status, stackOf(run)),
  ]
    .filter(Boolean)
    .join(' ');
}
