import type { PullRequestStatus } from '@terrapulse/api';
import type { ForgeCheck } from '@terrapulse/forges';
import { clip, nameSome } from '@terrapulse/text';
import { failsCheck, summarise } from '../summary';

const MAX_DESCRIPTION_LENGTH = 140;

/**
 * Returns the check for a commit, given every status that it must stand for. `cutOff` lists the namespaces that may be
 * affected but cannot reach the forge. Pure.
 */
export function checkOf(name: string, statuses: PullRequestStatus[], cutOff: string[]): ForgeCheck {
  const check = (state: ForgeCheck['state'], text: string): ForgeCheck => ({
    name,
    state,
    description: clip(text, MAX_DESCRIPTION_LENGTH),
  });
  if (cutOff.length > 0)
    return check(
      'pending',
      `Namespace ${nameSome(cutOff)} cannot read this pull request. Its Stacks' status says why.`,
    );
  // This description has no counts, because each change of it would be a write.
  if (statuses.some(({ phase }) => phase === 'Planning')) return check('pending', 'Planning.');
  if (statuses.some(({ phase }) => phase === 'AwaitingConsent')) return check('pending', summarise(statuses));
  const hasFailed = statuses.some(({ failure, stacks }) => failure ?? stacks.some(failsCheck));
  return check(hasFailed ? 'failure' : 'success', summarise(statuses));
}
