import type { z } from 'zod';
import { DELETED_USER, lastOfEach } from '../fields';
import type { ForgeReview } from '../forge';
import type * as replies from './replies';

export interface History {
  approvals: z.output<typeof replies.approvals>;
  reviewers: z.output<typeof replies.reviewer>[];
  versions: z.output<typeof replies.version>[];
  /** Oldest first. */
  notes: replies.Note[];
}

type Decision = Omit<ForgeReview, 'canWrite'>;

/** GitLab writes a system note in the background. This is how long after the event that is taken to happen at most. */
const NOTE_DELAY_MS = 60_000;
const UNKNOWN_TIME = new Date(0).toISOString();

/**
 * Returns each user's current decision. GitLab does not record which commit was approved, and may keep an approval
 * after a push, so the commit is worked out from the time of the decision.
 */
export function decisionsIn({ approvals, reviewers, versions, notes }: History): Decision[] {
  const fromNote = (user: string, event: string, undone: string): Pick<Decision, 'commit' | 'at'> | undefined => {
    const last = notes.findLast(
      ({ system, author, body }) => system && author === user && [event, undone].includes(body),
    );
    if (last?.body !== event) return undefined;
    return { commit: headAt(versions, last.created_at, NOTE_DELAY_MS), at: last.created_at };
  };
  const approved = approvals.approved_by.map(({ user, approved_at: at }): Decision => {
    const when = at
      ? { commit: headAt(versions, at, 0), at }
      : fromNote(user, 'approved this merge request', 'unapproved this merge request');
    return { user, decision: 'approved', commit: undefined, at: UNKNOWN_TIME, ...when };
  });
  const objections = reviewers
    .filter(({ state }) => state === 'requested_changes')
    .map(({ user, created_at: at }): Decision => {
      const when = fromNote(user, 'requested changes', 'approved this merge request');
      return { user, decision: 'changes-requested', commit: undefined, at, ...when };
    });
  // Approving clears a reviewer's request for changes. If a user has both, the request is therefore the later one.
  return lastOfEach([...approved, ...objections], ({ user }) => user).filter(({ user }) => user !== DELETED_USER);
}

/** Returns the commit that was the head at `time`, or undefined if the head changed in the `marginMs` up to then. */
function headAt(versions: History['versions'], time: string, marginMs: number): string | undefined {
  const earlier = versions.filter(({ created_at }) => created_at <= time).sort((a, b) => a.id - b.id);
  const settled = earlier.findLastIndex(({ created_at }) => Date.parse(created_at) < Date.parse(time) - marginMs);
  const [head, ...others] = new Set(earlier.slice(Math.max(settled, 0)).map((version) => version.head_commit_sha));
  return others.length === 0 ? (head ?? undefined) : undefined;
}
