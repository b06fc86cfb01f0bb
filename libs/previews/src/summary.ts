// Says in a few words how a pull request stands. The PullRequest's status, the comment and the check all use these
// functions, so that they agree. All are pure.
import {
  describeChanges,
  isFinalOutcome,
  isPreviewUnderWay,
  shownPreviews,
  totalPreviewChanges,
  type MergeOutcome,
  type PullRequestPhase,
  type PullRequestStatus,
  type StackPreview,
} from '@terrapulse/api';

const OUTCOME_WORDS: Record<MergeOutcome['state'], string> = {
  Failed: 'failed',
  AwaitingApproval: 'waiting for approval',
  Applying: 'applying',
  Pending: 'pending',
  Applied: 'applied',
  NoChanges: 'with nothing to apply',
  Overtaken: 'overtaken by a later commit',
  NotApplied: 'not applied',
};

/**
 * A provider may reject the placeholder for an unknown output. So the failure of a preview with placeholders does not
 * fail the check, unless the pull request also changes that Stack's own files.
 */
export function failsCheck({ state, cause, unknownOutputs }: StackPreview): boolean {
  return state === 'Failed' && (cause === 'Source' || !unknownOutputs?.length);
}

/** A preview calls no plan webhook, so only a Policy can have rejected it. */
export function isDenied({ state, failure }: StackPreview): boolean {
  return state === 'Failed' && failure?.reason === 'PlanRejected';
}

/** Returns the phase of an open pull request whose head may be planned. */
export function phaseOfPreviews(status: PullRequestStatus): PullRequestPhase {
  if (status.failure) return 'Failed';
  if (status.examined === undefined || status.stacks.some(isPreviewUnderWay)) return 'Planning';
  return status.stacks.some(failsCheck) ? 'Failed' : 'Planned';
}

export function hasOpenOutcomes({ stacks }: PullRequestStatus): boolean {
  return stacks.some(({ outcome }) => outcome && !isFinalOutcome(outcome));
}

/** Returns one sentence about a pull request, or about the same pull request in several namespaces. */
export function summarise(statuses: PullRequestStatus[]): string {
  const previews = statuses.flatMap(shownPreviews);
  if (statuses.some(({ merge }) => merge)) return summariseOutcomes(previews);
  if (statuses.some(({ phase }) => phase === 'AwaitingConsent'))
    return 'Waiting for a user with write access to allow a plan of this commit.';
  const [blocker] = statuses.flatMap(({ failure }) => failure ?? []);
  if (blocker) return `No preview can be made: ${blocker.reason}.`;
  const count = (matches: (preview: StackPreview) => boolean): number => previews.filter(matches).length;
  const [underWay, denied, failed, held, skipped] = [
    count(isPreviewUnderWay),
    count(isDenied),
    count((preview) => preview.state === 'Failed' && !isDenied(preview)),
    count(({ heldByPolicy }) => heldByPolicy === true),
    count(({ state }) => state === 'Skipped'),
  ];
  const isExamined = statuses.every(({ examined }) => examined !== undefined);
  if (previews.length === 0) return isExamined ? 'No Stack is affected.' : 'Looking for affected Stacks.';
  const total = totalPreviewChanges(previews);
  const planned = count(({ state }) => state === 'Planned');
  const parts = [
    underWay > 0 && `Planning ${underWay} of ${stacks(previews.length)}`,
    denied > 0 && `${stacks(denied)} denied by a Policy`,
    failed > 0 && `${stacks(failed)} failed`,
    total
      ? `${capitalise(describeChanges(total))} in ${stacks(count(({ changes }) => changes !== undefined))}`
      : planned > 0 && `No changes in ${stacks(planned)}`,
    held > 0 && `${stacks(held)} will need an approver`,
    skipped > 0 && `${stacks(skipped)} not previewed`,
  ];
  return `${parts.filter(Boolean).join('. ')}.`;
}

function summariseOutcomes(previews: StackPreview[]): string {
  const parts = Object.entries(OUTCOME_WORDS).flatMap(([state, words]) => {
    const count = previews.filter(({ outcome }) => outcome?.state === state).length;
    return count > 0 ? `${stacks(count)} ${words}` : [];
  });
  return parts.length > 0 ? `Merged: ${parts.join(', ')}.` : 'Merged without a preview of any Stack.';
}

const stacks = (count: number): string => `${count} ${count === 1 ? 'Stack' : 'Stacks'}`;
const capitalise = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
