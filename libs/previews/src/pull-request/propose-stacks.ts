import { STACK_SET_LABEL, type PullRequest, type PullRequestStatus, type StackPreview } from '@terrapulse/api';
import { failure, FailureError } from '@terrapulse/failures';
import type { Merge } from '@terrapulse/inputs';
import { isStoreError } from '@terrapulse/platform';
import type { PreviewsOptions } from '../options';
import type { Subscription } from '../repository/subscription';
import { afterFailure } from './failed-preview';

interface Proposal {
  pullRequest: PullRequest;
  followers: Subscription[];
  mergeOf: (subscription: Subscription) => Promise<Merge>;
}

/**
 * Shows the merged source to each StackSet that has a Stack among the followers, so that the roots which the pull
 * request adds get Stacks to preview. Returns undefined if a Stack was made or changed, which makes `examined` out of
 * date. Otherwise returns `examined`, with a failed preview for each set that could not make its Stacks.
 */
export async function withProposedStacks(
  examined: PullRequestStatus,
  { pullRequest: { metadata }, followers, mergeOf }: Proposal,
  options: PreviewsOptions,
): Promise<PullRequestStatus | undefined> {
  const { namespace } = metadata;
  const bySet = new Map(followers.map((one) => [one.stack.metadata.labels?.[STACK_SET_LABEL], one]));
  const failed: StackPreview[] = [];
  for (const [name, subscription] of bySet) {
    if (name === undefined) continue;
    try {
      if (await options.proposeStacks({ namespace, name }, metadata.name, await mergeOf(subscription)))
        return undefined;
    } catch (error) {
      if (!(error instanceof FailureError) && !isStoreError(error, 'Invalid', 'Forbidden', 'Full')) throw error;
      const cause = error instanceof FailureError ? error.failure : failure('StoreFailed', { message: error.message });
      const message = `The roots that the pull request adds to StackSet ${name} are not previewed. ${cause.message}`;
      const row = { namespace, name, uid: `StackSet ${name}`, cause: 'Source', state: 'Waiting' } as const;
      failed.push(afterFailure({ ...row, retries: Infinity }, { ...cause, message }, Date.now()));
    }
  }
  return { ...examined, stacks: [...examined.stacks, ...failed] };
}
