import { isFinalOutcome, RUNS, stackOf, type PlanReview, type Run, type StackPreview } from '@terrapulse/api';
import type { PreviewSources } from '../observe/preview';
import { differencesBetween } from './differences';
import { judge, type MergedPreview } from './judge';

export type ReviewSources = PreviewSources;

/**
 * Returns whether a pull request's review covers the Run's plan. Returns undefined unless the Stack's approval mode is
 * `Reviewed`, and for a Run that no merge can have asked for.
 */
export async function readReview(
  run: Run,
  fingerprint: string | undefined,
  sources: ReviewSources,
): Promise<PlanReview | undefined> {
  const stack = sources.stacks.get(stackOf(run));
  const { trigger, destroy, revision = '', plan } = run.status ?? {};
  if (stack?.spec.approval?.mode !== 'Reviewed' || trigger === 'OneOff' || destroy) return undefined;
  if (trigger === 'Drift') return { refusal: 'It corrects drift, which no pull request has shown to a reviewer.' };
  const candidates = sources.pullRequests
    .group(run.metadata.namespace)
    .flatMap((pullRequest): MergedPreview[] => {
      const preview = pullRequest.status?.stacks.find(({ uid }) => uid === stack.metadata.uid);
      // Once the Stack has applied a pull request, its review approves nothing more.
      const isOpen = preview?.outcome?.revision === revision && !isFinalOutcome(preview.outcome);
      return isOpen ? [{ pullRequest, preview }] : [];
    })
    .sort((a, b) => mergedAt(b).localeCompare(mergedAt(a)))
    .map((merged) => ({ ...merged, verdict: judge(merged, fingerprint) }));
  const chosen = candidates.find(({ verdict }) => verdict.approver) ?? candidates[0];
  if (!chosen) return { refusal: `No merged pull request with a preview of this Stack is known for ${revision}.` };
  const { differs, ...review } = chosen.verdict;
  if (!differs) return review;
  const known = plan?.review?.pullRequest === review.pullRequest ? plan?.review?.differences : undefined;
  return { ...review, differences: known ?? (await readDifferences(run, chosen.preview, sources)) };
}

const mergedAt = ({ pullRequest }: MergedPreview): string => pullRequest.status?.merge?.seenAt ?? '';

async function readDifferences(
  run: Run,
  preview: StackPreview,
  { store, files }: ReviewSources,
): Promise<string[] | undefined> {
  const previewRun = await store.get(RUNS, { namespace: preview.namespace, name: preview.run ?? '' });
  const previewed =
    preview.fingerprint === undefined ? [] : previewRun && (await files.readable.getPlanDigest(previewRun));
  const planned = await files.readable.getPlanDigest(run);
  return previewed && planned && differencesBetween(previewed, planned);
}
