import {
  findCondition,
  hasBegunApply,
  hasUnreadDependencyChange,
  isFinalOutcome,
  isObserved,
  keyOf,
  refOf,
  RUNS,
  whyPersonMustApprove,
  type MergeOutcome,
  type PullRequestStatus,
  type Stack,
  type StackPreview,
} from '@terrapulse/api';
import { clip, commandFor } from '@terrapulse/text';
import type { PreviewsOptions } from '../options';
import type { OutputGraph } from './output-graph';

export interface OutcomeContext {
  graph: OutputGraph;
  /** Whether a revision of this Stack's source has the merge in its history. */
  containsMerge: (stack: Stack, revision: string) => Promise<boolean>;
}

type Sources = Pick<PreviewsOptions, 'store' | 'stacks'>;

const MAX_DIFFERENCES = 5;

/** Whether the merge is expected to change the Stack, so that the pull request reports what the Stack did. */
export function isTracked({ followsBase, state }: StackPreview): boolean {
  return followsBase === true && state !== 'Unaffected';
}

/** Updates what each Stack has done with a merged pull request. A final outcome never changes. */
export async function withOutcomes(
  status: PullRequestStatus,
  context: OutcomeContext,
  sources: Sources,
): Promise<PullRequestStatus> {
  const previews = new Map(status.stacks.map((preview) => [keyOf(preview), preview]));
  const isOpen = (preview: StackPreview | undefined): boolean =>
    preview !== undefined && isTracked(preview) && !isFinalOutcome(preview.outcome);
  const upstreamOf = new Map(
    status.stacks.filter(isOpen).map((preview) => [preview, context.graph.allUpstreamOf(preview)]),
  );
  // A Stack has more Stacks upstream than any of those has, so this order puts it after them.
  for (const [preview, upstream] of [...upstreamOf].sort(([, a], [, b]) => a.size - b.size)) {
    const awaitsUpstream = [...upstream].some((key) => key !== keyOf(preview) && isOpen(previews.get(key)));
    previews.set(keyOf(preview), {
      ...preview,
      outcome: await outcomeOf(preview, { ...context, awaitsUpstream }, sources),
    });
  }
  return { ...status, stacks: [...previews.values()] };
}

async function outcomeOf(
  preview: StackPreview,
  { containsMerge, awaitsUpstream }: OutcomeContext & { awaitsUpstream: boolean },
  { store, stacks }: Sources,
): Promise<MergeOutcome> {
  const stack = stacks.get(preview);
  if (stack?.metadata.uid !== preview.uid || stack.metadata.deletionTimestamp)
    return { state: 'NotApplied', message: 'The Stack has been deleted.' };
  if (stack.spec.approval?.mode === 'PlanOnly')
    return { state: 'NotApplied', message: "The Stack's approval mode is PlanOnly." };
  const { lastRun, settled, failure, blocked } = stack.status ?? {};
  const isCurrent = isObserved(stack) && !hasUnreadDependencyChange(stack, (key) => stacks.get(refOf(key)));
  const isReady = isCurrent && findCondition(stack.status, 'Ready')?.status === 'True';
  if (settled && isReady && !awaitsUpstream && (await containsMerge(stack, settled.revision))) {
    const { status } = (await store.get(RUNS, { namespace: preview.namespace, name: settled.run })) ?? {};
    const hasApplied = hasBegunApply(status) && (await containsMerge(stack, status?.revision ?? ''));
    return hasApplied
      ? { state: 'Applied', run: settled.run, message: `Approved by ${status?.approver ?? ''}.` }
      : { state: 'NoChanges' };
  }
  const hasRun = lastRun !== undefined && (await containsMerge(stack, lastRun.revision));
  const run = hasRun ? { revision: lastRun.revision, run: lastRun.name } : {};
  if (failure && (blocked || (hasRun && lastRun.phase !== 'AwaitingApproval')))
    return {
      ...run,
      state: 'Failed',
      message: clip(`${failure.reason}: ${failure.message} Fix: ${failure.hint}`, 600),
    };
  if (hasRun && lastRun.phase === 'Applying') return { ...run, state: 'Applying' };
  const waiting = hasRun ? waitingOutcomeOf(stack) : undefined;
  return { ...run, state: 'Pending', ...(stack.spec.suspend && { message: 'The Stack is suspended.' }), ...waiting };
}

function waitingOutcomeOf(stack: Stack): MergeOutcome | undefined {
  const { pendingPlan: plan, lastRun } = stack.status ?? {};
  // Until the Run has compared its plan with this pull request's preview, nobody knows whether it needs a person.
  const isUndecided =
    stack.spec.approval?.mode === 'Reviewed' && lastRun?.trigger !== 'Drift' && !plan?.review?.pullRequest;
  if (!plan || isUndecided) return undefined;
  const reasons = whyPersonMustApprove({ ...plan, review: { refusal: plan.review?.refusal } }, stack, {
    trigger: lastRun?.trigger,
  });
  const advice = `Read it with ${commandFor('plan', stack.metadata)}, then run ${commandFor('approve', stack.metadata)}.`;
  const message = `${clip(['The plan waits for a person.', ...reasons].join(' '), 450)} ${advice}`;
  return { state: 'AwaitingApproval', message, differences: plan.review?.differences?.slice(0, MAX_DIFFERENCES) };
}
