// A round is the set of previews for one head commit, merged into one commit of the base branch. These functions start
// and end rounds. All are pure.
import { isPreviewUnderWay, type PullRequestStatus, type StackPreview } from '@terrapulse/api';
import type { ForgePullRequest } from '@terrapulse/forges';
import { clip } from '@terrapulse/text';

/** Returns the status for an open pull request. After a push, nothing is kept of the earlier previews or consent. */
export function followHead(before: PullRequestStatus | undefined, seen: ForgePullRequest): PullRequestStatus {
  const { url, author, baseBranch, head } = seen;
  const facts = { url: clip(url, 2048), title: clip(seen.title, 256), author: clip(author, 256), baseBranch, head };
  const isSame = before?.head === head && before.baseBranch === baseBranch && before.phase !== 'Finished';
  if (isSame) return { ...before, ...facts };
  return { ...facts, phase: 'Planning', message: '', stacks: [], lastCommand: before?.lastCommand };
}

/** Plans the same head again, merged into the newest commit of the base branch. */
export function startAgain(status: PullRequestStatus): PullRequestStatus {
  return {
    ...status,
    base: undefined,
    examined: undefined,
    failure: undefined,
    stacks: status.stacks.map(waitingAgain),
  };
}

/**
 * Returns a preview that is to be planned again. It keeps its fingerprint and the time at which that was shown, so that
 * an approval still counts if the new result is the same.
 */
export function waitingAgain({
  namespace,
  name,
  uid,
  cause,
  followsBase,
  fingerprint,
  shownAt,
}: StackPreview): StackPreview {
  return { namespace, name, uid, cause, followsBase, fingerprint, shownAt, state: 'Waiting' };
}

/** Ends a pull request that was closed without a merge, or that is still open but whose base branch no Stack follows. */
export function abandoned(status: PullRequestStatus, isOpen: boolean): PullRequestStatus {
  const notice = isOpen ? 'No Stack follows the base branch any more, so these previews are out of date.' : undefined;
  return { ...stopPreviews(status, 'The pull request is no longer previewed.'), phase: 'Finished', notice };
}

/** Stops the previews that have not ended. */
export function stopPreviews(status: PullRequestStatus, why: string): PullRequestStatus {
  const stop = (preview: StackPreview): StackPreview => ({ ...waitingAgain(preview), state: 'Skipped', message: why });
  return { ...status, stacks: status.stacks.map((preview) => (isPreviewUnderWay(preview) ? stop(preview) : preview)) };
}
