import { pullRequestLabel, type PlanReview, type PullRequest, type StackPreview } from '@terrapulse/api';

/** A merged pull request that a Run's revision contains, and that pull request's preview of the Run's Stack. */
export interface MergedPreview {
  pullRequest: PullRequest;
  preview: StackPreview;
}

export interface Verdict extends PlanReview {
  /** True if the only thing in the way is that the plan is not the one that was previewed. */
  differs?: boolean;
}

/**
 * Decides whether a pull request's review approves a plan with this exact fingerprint. It does if a reviewer approved
 * the merged commit after the comment had shown this Stack's preview, and the plan equals that preview. Pure.
 */
export function judge({ pullRequest, preview }: MergedPreview, fingerprint: string | undefined): Verdict {
  const { url, merge } = pullRequest.status ?? {};
  const label = `pull request ${pullRequestLabel(pullRequest.spec)}`;
  const refuse = (why: string): Verdict => ({
    pullRequest: url,
    refusal: `The review of ${label} does not cover it: ${why}`,
  });
  if (merge?.refusal !== undefined) return refuse(merge.refusal);
  if (preview.state !== 'Planned') return refuse("this Stack's preview had not succeeded by the time of the merge.");
  if (preview.unknownOutputs?.length)
    return refuse(
      `the preview had placeholders for ${preview.unknownOutputs.join(', ')}, which were unknown until applied.`,
    );
  if (fingerprint === undefined) return refuse('the plan was made before the approval mode became Reviewed.');
  if (fingerprint !== preview.fingerprint) return { ...refuse('it differs from the preview.'), differs: true };
  const shownAt = Date.parse(preview.shownAt ?? '');
  const reviewers = merge?.approvals.filter(({ at }) => Date.parse(at) >= shownAt).map(({ user }) => user) ?? [];
  if (reviewers.length === 0) return refuse('the approval was given before the comment showed this preview.');
  return { pullRequest: url, approver: `${reviewers.join(', ')} (review of ${label})` };
}
