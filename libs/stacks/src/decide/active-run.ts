import {
  hasBegunApply,
  isFinal,
  isBlockedBySuspension,
  approverByPlanId,
  nextOneOff,
  SUPERSEDED_ANNOTATION,
  waitsForPerson,
  type Run,
  type Stack,
  type StackStatus,
} from '@terrapulse/api';
import { STAGES } from '@terrapulse/failures';
import type { ResolvedFacts, StackAction, Step } from './decision';
import { leavesStateInDoubt, queued, withLastFailure, type Readiness } from './readiness';
import { settledAt } from './settled';

/**
 * Decides what a Stack does while its Run has not ended.
 *
 * If the inputs have changed, the Run is superseded (told to stop), unless it has begun to apply. If the inputs are
 * unchanged, the Stack's `status.lastRun` records that the Run is still valid for the Stack's current generation. If a
 * person has also approved the Run's plan, the plan's id goes into `lastRun.confirmedPlan`. Such a Run does not apply
 * until that field is set.
 */
export function whileActive(before: StackStatus, active: Run, facts: ResolvedFacts): Step {
  const { stack, inputs } = facts;
  const { lastRun, retry } = before;
  if (lastRun?.fingerprint !== inputs.fingerprint) {
    if (hasBegunApply(active.status))
      return { status: before, readiness: readinessDuring(active, { ...stack, status: before }) };
    const replacing = queued(`Run ${active.metadata.name} is being replaced, because the inputs changed.`);
    return {
      status: before,
      action: supersede(active),
      readiness: leavesStateInDoubt(retry?.last) ? withLastFailure(before, replacing) : replacing,
    };
  }
  const confirmed = {
    ...lastRun,
    generation: stack.metadata.generation ?? 0,
    confirmedPlan: approvedPlanIdOf(active, stack),
  };
  const status = { ...before, lastRun: confirmed };
  const why = reasonToSupersede(active, { ...facts, stack: { ...stack, status } });
  const action = why === undefined ? undefined : supersede(active, why);
  const { phase, failure } = active.status ?? {};
  // A Stack whose inputs are already applied stays Ready during a drift check, and while a one-off Run (one that a user
  // created) plans. The Stack stops being Ready if a one-off Run applies, or if any apply reports a failure.
  const affectsReady =
    phase === 'Applying' && (lastRun.trigger === 'OneOff' || (failure && hasBegunApply(active.status)));
  if (status.settled && !affectsReady) return { ...settledAt(status, facts), action };
  return { status, action, readiness: readinessDuring(active, { ...stack, status }) };
}

/** Returns the id of the Run's plan, if someone has approved that id and no suspension blocks the apply. */
export function approvedPlanIdOf(run: Run | undefined, stack: Stack): string | undefined {
  const plan = run?.status?.plan;
  return run && plan && !isBlockedBySuspension(run, stack) && approverByPlanId(run, plan, stack) !== undefined
    ? plan.id
    : undefined;
}

/** Returns the action that supersedes the Run, or undefined if the Run has begun to apply or is already superseded. */
export function supersede(run: Run | undefined, why?: string): StackAction | undefined {
  return run && !hasBegunApply(run.status) && !isSuperseded(run) ? { type: 'supersede', run, why } : undefined;
}

export function isSuperseded(run: Run): boolean {
  return run.metadata.annotations?.[SUPERSEDED_ANNOTATION] !== undefined;
}

/**
 * Returns why the Run should be superseded although its inputs are unchanged, or undefined if it may go on. For
 * example, a Stack executes one Run at a time, and a plan may wait days for approval. So a waiting Run is superseded
 * when a user creates a one-off Run. The Stack plans again after the one-off Run.
 */
function reasonToSupersede(active: Run, { stack, runs, scheduling, destroy }: ResolvedFacts): string | undefined {
  const { trigger, phase, plan } = active.status ?? {};
  const oneOff = nextOneOff(runs);
  if (active.spec.recover && oneOff?.spec.recover && waitsForPerson(active, stack))
    return `Run ${oneOff.metadata.name} took its place.`;
  if (trigger === 'OneOff' || destroy) return undefined;
  if (trigger === 'Drift' && scheduling.drift.action === 'Disabled' && stack.status?.settled)
    return 'Drift checks were turned off.';
  // A plan that only waits for a window can be made again, unless that would cost it a person's approval.
  const waitsForWindow = plan?.window !== undefined && approverByPlanId(active, plan, stack) === undefined;
  const isIdle =
    waitsForPerson(active, stack) || waitsForWindow || (scheduling.suspend && phase === 'AwaitingApproval');
  return oneOff && isIdle ? `It made way for Run ${oneOff.metadata.name}. A new plan follows that.` : undefined;
}

function readinessDuring(active: Run, stack: Stack): Readiness {
  const { metadata, status: run } = active;
  const status = stack.status ?? {};
  if (run?.failure) return { state: 'failing', failure: run.failure, next: `Run ${metadata.name} is still waiting.` };
  if (!run || isFinal(run.phase)) return withLastFailure(status, queued(`Run ${metadata.name} is about to start.`));
  const readiness = { state: 'progressing', reason: run.phase, message: run.message } as const;
  if (waitsForPerson(active, stack)) {
    const cause = run.plan?.hold === undefined ? undefined : status.retry?.last;
    return cause && leavesStateInDoubt(cause) ? { state: 'failing', failure: cause, next: run.message } : readiness;
  }
  const approved = run.phase === 'AwaitingApproval';
  if (approved && isBlockedBySuspension(active, stack)) return { ...readiness, reason: 'Suspended' };
  if (approved && run.plan?.window) return { ...readiness, reason: 'AwaitingWindow' };
  const hasGotPast = STAGES.indexOf(run.stage) > STAGES.indexOf(status.retry?.last.stage ?? 'delete');
  return withLastFailure(hasGotPast ? {} : status, approved ? queued(`Run ${metadata.name} is approved.`) : readiness);
}
