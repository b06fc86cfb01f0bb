import {
  findCondition,
  hasBegunApply,
  hasUnreadDependencyChange,
  hasConverged,
  isFinal,
  isFinalOutcome,
  isObserved,
  keyOf,
  refOf,
  RUNS,
  whyPersonMustApprove,
  type MergeOutcome,
  type PullRequestStatus,
  type Run,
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
  const before = preview.outcome;
  const readRun = async (name: string | undefined): Promise<Run | undefined> =>
    name === undefined ? undefined : store.get(RUNS, { namespace: preview.namespace, name });
  const isCurrent =
    isObserved(stack) && !awaitsUpstream && !hasUnreadDependencyChange(stack, (key) => stacks.get(refOf(key)));
  const isReady = isCurrent && findCondition(stack.status, 'Ready')?.status === 'True';
  const earlier = before?.run === lastRun?.name && !isFinal(lastRun?.phase) ? undefined : await readRun(before?.run);
  const failed = hasBegunApply(earlier?.status) ? earlier?.status?.failure : undefined;
  const failedApply = before?.failedApply ?? (failed && clip(`Run ${before?.run ?? ''}: ${failed.message}`, 400));
  const isOvertakenBy = (revision: string | undefined): boolean =>
    before?.overtaken === true || (before?.revision !== undefined && before.revision !== revision);
  const ended = ({ metadata, status }: Run): MergeOutcome => ({
    state: isOvertakenBy(status?.revision) ? 'Overtaken' : 'Applied',
    run: metadata.name,
    changes: status?.plan?.changes,
    message: `Approved by ${status?.approver ?? ''}.`,
    failedApply,
  });
  // The Stack may already have gone on to the next merge, which must not change what is said about this one. A Stack that
  // reads changed outputs may need several Runs, so it has to be Ready.
  if (earlier && hasApplied(earlier) && (isReady || !preview.upstream)) return ended(earlier);
  if (settled && isReady && (await containsMerge(stack, settled.revision))) {
    const last = await readRun(settled.run);
    if (last && hasApplied(last) && (await containsMerge(stack, last.status?.revision ?? ''))) return ended(last);
    return { state: isOvertakenBy(lastRun?.revision) && preview.changes ? 'Overtaken' : 'NoChanges', failedApply };
  }

  const hasRun = lastRun !== undefined && (await containsMerge(stack, lastRun.revision));
  const run = hasRun
    ? { revision: lastRun.revision, run: lastRun.name, overtaken: isOvertakenBy(lastRun.revision) || undefined }
    : {};
  const known = { ...run, failedApply };
  if (failure && (blocked || (hasRun && lastRun.phase !== 'AwaitingApproval')))
    return {
      ...known,
      state: 'Failed',
      message: clip(`${failure.reason}: ${failure.message} Fix: ${failure.hint}`, 600),
    };
  if (hasRun && lastRun.phase === 'Applying') return { ...known, state: 'Applying' };
  const waiting = hasRun ? waitingOutcomeOf(stack) : undefined;
  return { ...known, state: 'Pending', ...(stack.spec.suspend && { message: 'The Stack is suspended.' }), ...waiting };
}

/** Whether the Run applied a plan of the whole Stack. A one-off Run may have applied only part of the change. */
function hasApplied({ status }: Run): boolean {
  return hasBegunApply(status) && hasConverged(status);
}

function waitingOutcomeOf(stack: Stack): MergeOutcome | undefined {
  const { pendingPlan: plan, lastRun, account } = stack.status ?? {};
  if (account?.waitsFor === 'Window' || account?.reason === 'PolicyFailed')
    return { state: 'Pending', message: clip(account.summary, 500) };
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
