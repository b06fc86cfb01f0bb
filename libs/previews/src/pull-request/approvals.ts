import type { PullRequestStatus, ReviewApproval } from '@terrapulse/api';
import type { ForgePullRequest, ForgeReview } from '@terrapulse/forges';
import { nameSome } from '@terrapulse/text';

export interface ReviewFacts {
  merged: ForgePullRequest;
  /** The commit that the previews are of. */
  previewed: string;
  reviews: ForgeReview[];
  /** Who pushed to the pull request. */
  contributors: string[];
  /** The account that Terrapulse itself uses on the forge. */
  login: string;
}

export type Approvals = Pick<NonNullable<PullRequestStatus['merge']>, 'approvals' | 'refusal'>;

const MAX_APPROVALS = 20;

/**
 * Returns the approvals of a merged pull request that count, or why none does. An approval counts if it is of the
 * merged commit, by someone with write access who had no hand in the change. Pure.
 */
export function approvalsOf(facts: ReviewFacts): Approvals {
  const { merged, previewed, reviews, contributors, login } = facts;
  const refuse = (refusal: string): { approvals: []; refusal: string } => ({ approvals: [], refusal });
  const names = (some: ForgeReview[]): string => nameSome(some.map(({ user }) => user));
  if (merged.head !== previewed) return refuse('a commit was pushed and merged before it could be previewed.');
  const objections = reviews.filter(({ decision, canWrite }) => decision === 'changes-requested' && canWrite);
  if (objections.length > 0) return refuse(`${names(objections)} requested changes.`);
  const involved = new Set([merged.author, login, ...contributors].map((user) => user.toLowerCase()));
  const filters: [keeps: (review: ForgeReview) => boolean, why: string][] = [
    [
      ({ user }) => !involved.has(user.toLowerCase()),
      'opened it or pushed to it, or is the account that Terrapulse uses',
    ],
    [({ canWrite }) => canWrite, 'has no write access'],
    [({ commit }) => commit === merged.head, 'approved an earlier commit than the one that was merged'],
  ];
  let left = reviews.filter(({ decision }) => decision === 'approved');
  if (left.length === 0) return refuse('it was merged without an approval.');
  for (const [keeps, why] of filters) {
    if (!left.some(keeps)) return refuse(`its approver (${names(left)}) ${why}.`);
    left = left.filter(keeps);
  }
  const approvals = left.map(({ user, at }): ReviewApproval => ({ user, at: new Date(at).toISOString() }));
  return { approvals: approvals.slice(0, MAX_APPROVALS) };
}
