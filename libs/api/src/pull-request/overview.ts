import type { Changes } from '../schema/status-fields';
import { isDestructive } from '../stack/approval';
import { isPreviewUnderWay, shownPreviews, type PullRequestStatus, type StackPreview } from './pull-request';

/** Returns the previews to show, with those that a reviewer must not miss first: destructive ones, then failed ones. */
export function previewsByUrgency(status: Pick<PullRequestStatus, 'stacks'> | undefined): StackPreview[] {
  return shownPreviews(status).sort(
    (a, b) =>
      urgencyOf(a) - urgencyOf(b) ||
      `${a.namespace} ${a.name}`.localeCompare(`${b.namespace} ${b.name}`, 'en', { numeric: true }),
  );
}

function urgencyOf(preview: StackPreview): number {
  const { changes, state, outcome } = preview;
  if (changes && isDestructive({ changes })) return 0;
  if (state === 'Failed' || outcome?.state === 'Failed') return 1;
  if (changes) return 2;
  return isPreviewUnderWay(preview) ? 3 : 4;
}

/** Returns sentences that warn a reader against taking a preview for the whole truth. */
export function caveatsOf({ state, outdated, includesUnapplied, outcome }: StackPreview): string[] {
  const isCurrent = state === 'Planned' && !outcome;
  return [
    isCurrent && outdated && 'The Stack has changed since this preview. Comment `terrapulse plan` for a new one.',
    isCurrent &&
      includesUnapplied &&
      'The Stack had not applied its own branch, so the preview may have changes that are not from this pull request.',
    outcome?.failedApply !== undefined &&
      `An apply failed, and may have made some of its changes. ${outcome.failedApply}`,
  ].filter((caveat) => typeof caveat === 'string');
}

/** Adds up the changes of all the previews. Returns undefined if none of them has any. */
export function totalPreviewChanges(previews: StackPreview[]): Changes | undefined {
  const [first, ...others] = previews.flatMap(({ changes }) => changes ?? []);
  if (!first) return undefined;
  const total = { ...first };
  for (const changes of others)
    for (const action of Object.keys(total) as (keyof Changes)[]) total[action] += changes[action];
  return total;
}

/**
 * Returns a forge's URL in a form that is safe to print or link to. Returns undefined unless it is an http or https
 * URL, because a forge could send any text, such as a `javascript:` URL.
 */
export function webUrl(text: string | undefined): string | undefined {
  const url = text !== undefined && URL.canParse(text) ? new URL(text) : undefined;
  return url?.protocol === 'https:' || url?.protocol === 'http:' ? url.href : undefined;
}
