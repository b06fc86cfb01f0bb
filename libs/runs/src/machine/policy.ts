import {
  describeChanges,
  describeFindings,
  timestamp,
  type Plan,
  type PolicyFinding,
  type Run,
  type RunStatus,
} from '@terrapulse/api';
import { failure, type Failure } from '@terrapulse/failures';
import type { ClosedWindow, PolicyRuling } from '@terrapulse/policies';
import { nameSome } from '@terrapulse/text';
import { atCurrentStage, fail, moveTo, type Decision } from './decision';

export const JUDGING = 'Policies are judging the plan.';

/** Whether the Policies let an approved plan start its apply now. */
export function allowsApply({ judgement, closed }: PolicyRuling): boolean {
  return judgement.state === 'judged' && findingsOf(judgement.verdict, 'Deny').length === 0 && !closed;
}

/**
 * Copies the Policies' verdict into the status. Their reason to hold the plan replaces the one that they gave before.
 * That reason is always the end of `plan.hold`, because the other reasons are fixed when the plan is made.
 */
export function withVerdict(status: RunStatus, { judgement }: PolicyRuling): RunStatus {
  if (judgement.state !== 'judged' || !status.plan) return status;
  const { hold = '', policyHold: before = '' } = status.plan;
  const holds = findingsOf(judgement.verdict, 'Hold');
  const policyHold = holds.length > 0 ? describeFindings(holds) : undefined;
  const others = hold.slice(0, hold.length - before.length).trimEnd();
  const plan = { ...status.plan, policyHold, hold: [others, policyHold].filter(Boolean).join(' ') || undefined };
  return { ...status, plan, policy: judgement.verdict };
}

/**
 * Ends a Run whose plan a Policy denies, or can never judge. A broken Policy does not end a Run that can wait for it to
 * be corrected, so that a typo in a Policy does not cost every waiting plan its approval.
 */
export function refuseByPolicy(status: RunStatus, plan: Plan, ruling: PolicyRuling, now: number): Decision | undefined {
  const { judgement } = ruling;
  const refuse = (cause: Failure): Decision => {
    const judged = moveTo({ ...status, approver: undefined }, 'policy', cause.message, now);
    return fail(judged, atCurrentStage(judged, cause), now);
  };
  switch (judgement.state) {
    case 'judging':
      return undefined;
    case 'failed':
      return status.options?.planOnly ? refuse(judgement.failure) : undefined;
    case 'noInput':
      return refuse(failure('PlanStale', { message: 'A Policy now covers the Stack, and needs a new plan to judge.' }));
    case 'judged': {
      const denials = findingsOf(judgement.verdict, 'Deny');
      if (denials.length === 0) return undefined;
      return refuse(
        failure('PlanRejected', {
          message: `The plan (${describeChanges(plan.changes)}) is denied. ${describeFindings(denials)}`,
          hint: 'Change the module or its variables to satisfy the rule, or ask the owner of the Policy for an exception.',
          evidence: denials.length > 1 ? denials.map(({ policy, message }) => `${policy}: ${message}`) : [],
          terminal: true,
        }),
      );
    }
  }
}

/**
 * Whether a Policy has found a reason to hold the plan after a person approved it. That approval does not answer the
 * hold, and an approval cannot be given twice for one plan.
 */
export function isHeldSinceApproval({ spec }: Run, before: RunStatus, after: RunStatus): boolean {
  const seen = new Set(findingsOf(before.policy, 'Hold').map(({ message }) => message));
  const isApproved = spec.approval !== undefined && spec.approval.planId === after.plan?.id;
  return isApproved && findingsOf(after.policy, 'Hold').some(({ message }) => !seen.has(message));
}

/** Says when the windows open, and warns if the plan will have expired by then. */
export function windowOf({ policies, until, isExact }: ClosedWindow, expiresAt: number): NonNullable<Plan['window']> {
  const opensAt = isExact ? timestamp(until) : undefined;
  const when = opensAt === undefined ? `before ${timestamp(until)}, and perhaps never` : `until ${opensAt}`;
  const expiry = until >= expiresAt ? ' The plan expires before then, and a new one will replace it.' : '';
  return { message: `The windows of Policy ${nameSome(policies)} let no apply start ${when}.${expiry}`, opensAt };
}

function findingsOf(verdict: RunStatus['policy'], effect: PolicyFinding['effect']): PolicyFinding[] {
  return verdict?.findings.filter((finding) => finding.effect === effect) ?? [];
}
