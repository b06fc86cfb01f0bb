import { canonicalJson, sha256, type PullRequestStatus, type StackPreview } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { affects, type Merge } from '@terrapulse/inputs';
import { cloneKeyOf } from '../repository/merge-cache';
import type { Subscription } from '../repository/subscription';
import { afterFailure } from './failed-preview';
import { waitingAgain } from './round';

/** The most Stacks that one PullRequest lists. The object has to fit in etcd, even if every preview fails. */
export const MAX_STACKS = 1000;

/** Merges the pull request as a Stack fetches it. `base` is unset for the first merge of a round, which chooses it. */
export type MergeFor = (subscription: Subscription, base: string | undefined) => Promise<Merge>;

/** Returns a hash that changes whenever the answer to "which of these Stacks are affected?" may have changed. */
export function examinedHashOf(followers: Subscription[]): string {
  const versions = followers.map(({ stack: { metadata } }) => `${metadata.uid} ${metadata.generation ?? 0}`);
  return sha256(canonicalJson(versions.sort())).slice(0, 12);
}

/**
 * Lists the Stacks whose watched files the pull request changes. Previews that already exist are kept, except that one
 * which did not succeed is tried again if its Stack has been edited. Throws if no Stack's source can be merged.
 */
export async function examine(
  status: PullRequestStatus,
  followers: Subscription[],
  mergeFor: MergeFor,
): Promise<PullRequestStatus> {
  let { base } = status;
  const merges = new Map<string, Merge | FailureError>();
  for (const subscription of followers) {
    if (merges.has(cloneKeyOf(subscription))) continue;
    const merge = await mergeFor(subscription, base).catch((error: unknown) => {
      if (error instanceof FailureError) return error;
      throw error;
    });
    merges.set(cloneKeyOf(subscription), merge);
    if (!(merge instanceof FailureError)) ({ base } = merge);
  }
  const [first] = merges.values();
  if (first instanceof FailureError && [...merges.values()].every((merge) => merge instanceof FailureError))
    throw first;

  const known = new Map(status.stacks.map((preview) => [preview.uid, preview]));
  const affected = followers.flatMap((subscription): StackPreview | [] => {
    const { namespace, name, uid, generation } = subscription.stack.metadata;
    const merge = merges.get(cloneKeyOf(subscription));
    const fresh: StackPreview = { namespace, name, uid, cause: 'Source', followsBase: true, state: 'Waiting' };
    if (merge instanceof FailureError)
      return known.get(uid) ?? afterFailure({ ...fresh, generation }, merge.failure, Date.now());
    if (!merge || !affects(subscription.spec, merge.before, merge.after)) return [];
    const preview = known.get(uid);
    if (preview?.cause !== 'Source') return fresh;
    return preview.state === 'Failed' && preview.generation !== generation ? waitingAgain(preview) : preview;
  });
  if (affected.length > MAX_STACKS) {
    const message = `The pull request affects ${affected.length} Stacks, and at most ${MAX_STACKS} can be previewed.`;
    const hint = 'Set spec.watchPaths, so that a Stack is affected only by its own files, or split the pull request.';
    throw new FailureError('LimitExceeded', { stage: 'source', message, hint, terminal: true });
  }
  const listed = new Set(affected.map(({ uid }) => uid));
  const downstream = status.stacks.filter(({ cause, uid }) => cause === 'Outputs' && !listed.has(uid));
  return {
    ...status,
    base,
    examined: examinedHashOf(followers),
    failure: undefined,
    stacks: [...affected, ...downstream],
  };
}
