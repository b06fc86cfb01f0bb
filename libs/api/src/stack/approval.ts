import { nameSome } from '@terrapulse/text';
import { keyOf } from '../meta/resource';
import type { WaveStatus } from '../run/approval';
import type { Run } from '../run/run';
import type { Plan, Trigger } from '../run/status';
import type { Stack } from './stack';

const COMMIT_APPROVER = 'approval.planId';
const MODE_APPROVER = 'approval.mode=';
const DELETION_APPROVER = 'deletionPolicy=Destroy';

/**
 * Returns who has approved a Run's plan: a user or a setting. Returns undefined if the plan is not approved. An
 * approved plan may still have to wait, for example while the Stack is suspended. `effectiveApprover` in the Run's
 * state machine decides whether the plan is applied now.
 */
export function approverOf(run: Run, plan: Plan | undefined, stack: Stack | undefined): string | undefined {
  return plan && (approverByPlanId(run, plan, stack) ?? approverByRule(run, plan, stack) ?? approverInWave(run, plan));
}

/** Returns whether the turn of the plan's wave has come. Returns undefined unless its approval waits for other plans. */
export function waveOf({ spec: { approval } }: Run, plan: Plan | undefined): WaveStatus | undefined {
  if (!plan || approval?.planId !== plan.id || !approval.wave?.after.length) return undefined;
  const { rollout } = approval.wave;
  return plan.wave?.rollout === rollout ? plan.wave : { rollout, state: 'Waiting' };
}

/** Whether the plan's only approval is one that waits for earlier waves. */
export function waitsForWave(run: Run, plan: Plan, stack: Stack | undefined): boolean {
  const other = approverByPlanId(run, plan, stack) ?? approverByRule(run, plan, stack);
  return other === undefined && approverInWave(run, plan) !== undefined;
}

/** Returns a sentence that says what an approved plan of a later wave is waiting for. */
export function describeWaveWait({ spec: { approval } }: Run): string {
  const { number = 0, after = [] } = approval?.wave ?? {};
  const runs = after.map(({ namespace, run }) => keyOf({ namespace, name: run }));
  return `It is approved by ${approval?.approver ?? ''} for wave ${number}, and applies after ${nameSome(runs, runs.length, 3)}.`;
}

/**
 * Returns who has approved this plan by its id, in the Run's `spec.approval` or the Stack's `approval.planId`. Returns
 * undefined if neither field approves the plan. An approval by id can come long after the plan was made, so the Stack
 * checks its inputs again before the apply. An approval for a later wave counts only once its turn has come, so that
 * the check is made then.
 */
export function approverByPlanId(run: Run, plan: Plan, stack: Stack | undefined): string | undefined {
  const isDue = (waveOf(run, plan)?.state ?? 'Due') === 'Due';
  if (run.spec.approval?.planId === plan.id && isDue) return run.spec.approval.approver;
  return !needsApprovalOnRun(run, plan) && stack?.spec.approval?.planId === plan.id ? COMMIT_APPROVER : undefined;
}

/** Whether `approver` is a setting that approves plans without review: an approval mode, or the deletion policy. */
export function isAutomaticApprover(approver: string): boolean {
  return approver === DELETION_APPROVER || approver.startsWith(MODE_APPROVER);
}

/** Whether the Run can go no further until a person approves its plan. */
export function waitsForPerson(run: Run | undefined, stack: Stack | undefined): boolean {
  return run?.status?.phase === 'AwaitingApproval' && approverOf(run, run.status.plan, stack) === undefined;
}

/**
 * Whether the Stack controller has checked, after the latest edit of the spec, that the last Run's inputs are still
 * current. The check is needed because an edit that approves a plan, resumes the Stack or turns on automatic approval
 * may also change the inputs.
 */
function hasConfirmedInputs(stack: Stack | undefined): boolean {
  return stack?.status?.lastRun?.generation === stack?.metadata.generation;
}

/** Whether the Stack has read its inputs again since this plan was approved, and has found them unchanged. */
export function hasConfirmedPlan(stack: Stack | undefined, planId: string): boolean {
  return hasConfirmedInputs(stack) && stack?.status?.lastRun?.confirmedPlan === planId;
}

/**
 * Whether the Stack's suspension stops this Run. A Run that a user created (a one-off Run) is not stopped, because the
 * user explicitly asked for it.
 */
export function isBlockedBySuspension({ status }: Run, stack: Stack | undefined): boolean {
  return stack?.spec.suspend === true && status?.trigger !== 'OneOff';
}

export function isDestructive({ changes }: Pick<Plan, 'changes'>): boolean {
  return changes.delete + changes.replace + changes.forget > 0;
}

/**
 * Returns sentences that tell users why a plan still needs a person's approval. The sentences cover only the cases in
 * which a user might expect the Stack's approval mode, or an earlier approval, to be enough.
 */
export function whyPersonMustApprove(
  plan: Plan,
  stack: Stack | undefined,
  { trigger, approvedPlanId }: { trigger?: Trigger; approvedPlanId?: string },
): string[] {
  const { mode, planId } = stack?.spec.approval ?? {};
  return [
    plan.hold !== undefined && `${plan.hold} So a person must approve it.`,
    plan.needsApprover &&
      `Namespace ${stack?.metadata.namespace ?? ''} requires approval, so nothing in the Stack's spec can give it.`,
    mode === 'AutoUnlessDestructive' && isDestructive(plan) && 'It is destructive, so a person must approve it.',
    mode === 'Reviewed' && describeRefusal(plan),
    plan.wave?.state === 'Stopped' &&
      `It was approved with its group, but the waves stopped before its turn: ${plan.wave.cause ?? ''}`,
    approvedPlanId !== undefined &&
      approvedPlanId !== plan.id &&
      `The approval in spec.approval is for another plan, ${approvedPlanId}.`,
    planId === plan.id && plan.policyHold !== undefined && "The Stack's approval.planId does not answer a Policy.",
    planId === plan.id && trigger === 'OneOff' && "The Stack's approval.planId does not approve a one-off Run.",
  ].filter((reason) => typeof reason === 'string');
}

function describeRefusal({ review }: Plan): string | undefined {
  const { refusal, differences = [] } = review ?? {};
  return refusal && [refusal, ...differences.slice(0, 3)].join(' ');
}

/** Whether only the Run's own `spec.approval` can approve the plan. Permission to edit the Stack is then not enough. */
function needsApprovalOnRun(run: Run, plan: Plan): boolean {
  return run.status?.trigger === 'OneOff' || plan.needsApprover === true || plan.policyHold !== undefined;
}

function approverInWave(run: Run, plan: Plan): string | undefined {
  return waveOf(run, plan)?.state === 'Waiting' ? run.spec.approval?.approver : undefined;
}

function approverByRule(run: Run, plan: Plan, stack: Stack | undefined): string | undefined {
  const { approval, drift } = stack?.spec ?? {};
  const mode = approval?.mode;
  if (needsApprovalOnRun(run, plan) || plan.hold !== undefined || mode === 'PlanOnly') return undefined;
  if (run.status?.destroy) return DELETION_APPROVER;
  if (run.status?.trigger === 'Drift' && drift?.action !== 'Remediate') return undefined;
  if (!hasConfirmedInputs(stack)) return undefined;
  if (mode === 'Reviewed') return plan.review?.approver;
  const automatic = mode === 'Auto' || (mode === 'AutoUnlessDestructive' && !isDestructive(plan));
  return automatic ? MODE_APPROVER + mode : undefined;
}
