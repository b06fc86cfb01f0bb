import { STACK_SET_LABEL, type PullRequest } from '@terrapulse/api';
import type { Merge } from '@terrapulse/inputs';
import type { PreviewsOptions } from '../options';
import type { Subscription } from '../repository/subscription';

/**
 * Shows the merged source to each StackSet that has a Stack among the followers, so that the roots which the pull
 * request adds get Stacks to preview. Resolves to whether any Stack was changed.
 */
export async function proposeStacks(
  { metadata }: PullRequest,
  followers: Subscription[],
  mergeOf: (subscription: Subscription) => Promise<Merge>,
  options: PreviewsOptions,
): Promise<boolean> {
  const bySet = new Map(followers.map((one) => [one.stack.metadata.labels?.[STACK_SET_LABEL], one]));
  let hasChanged = false;
  for (const [name, subscription] of bySet) {
    if (name === undefined) continue;
    const set = { namespace: metadata.namespace, name };
    if (await options.proposeStacks(set, metadata.name, await mergeOf(subscription))) hasChanged = true;
  }
  return hasChanged;
}
