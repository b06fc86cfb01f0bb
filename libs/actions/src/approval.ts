import { isPreview, keyOf, RUNS, type Run } from '@terrapulse/api';
import { retryOnConflict, type Store } from '@terrapulse/platform';

/** A person, with a store that acts under that person's identity. */
export interface Actor {
  store: Store;
  /** Returns the person's user name. */
  whoAmI(): Promise<string>;
}

/** The plan cannot be approved, because it does not wait or no longer does. */
export class ApprovalError extends Error {}

/**
 * Returns the id of the Run's plan that awaits approval. Throws if there is no such plan, or if the plan has expired.
 */
export function requireWaitingPlanId(run: Run): string {
  const { metadata, status } = run;
  if (isPreview(run))
    throw new ApprovalError(
      `Run ${keyOf(metadata)} previews a pull request, so it cannot be approved or applied. Once the pull request is merged, Stack ${run.spec.stack} makes a plan of its own.`,
    );
  if (status?.phase === 'AwaitingApproval' && status.plan) {
    const { id, expiresAt } = status.plan;
    if (expiresAt === undefined || Date.now() < Date.parse(expiresAt)) return id;
    throw new ApprovalError(`Plan ${id} expired at ${expiresAt}, and can no longer be approved.`);
  }
  throw new ApprovalError(
    `No plan is waiting: Run ${keyOf(metadata)} is ${status?.phase ?? 'Queued'}. ${status?.message ?? ''}`.trim(),
  );
}

/**
 * Approves plan `planId` as the current user. Throws, and approves nothing, if the Run is no longer waiting with that
 * plan.
 */
export async function approvePlan(actor: Actor, run: Run, planId: string): Promise<void> {
  const approver = await actor.whoAmI();
  await retryOnConflict(async () => {
    const current = await actor.store.get(RUNS, run.metadata);
    if (!current) throw new ApprovalError(`Run ${keyOf(run.metadata)} has been deleted.`);
    const waiting = requireWaitingPlanId(current);
    if (waiting !== planId)
      throw new ApprovalError(`The plan that is waiting is ${waiting}, not ${planId}. Nothing was approved.`);
    await actor.store.update(RUNS, { ...current, spec: { ...current.spec, approval: { planId, approver } } });
  });
}
