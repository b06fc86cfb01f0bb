// A stand-in's state, as GitLab presents it. Required fields that Terrapulse has no use for are filled in later.
import type { Comment, Event, Pull, Review, StandInRepository, Status } from './stand-in-repository';

const REVIEW_NOTES = {
  approve: 'approved this merge request',
  'request-changes': 'requested changes',
  comment: 'left review comments',
};

export function mergeRequestReply(repo: StandInRepository, pull: Pull) {
  const { merge } = pull;
  return {
    iid: pull.number,
    web_url: repo.gitUrl.replace(/\.git$/, `/-/merge_requests/${pull.number}`),
    title: pull.title,
    author: { username: pull.user },
    state: pull.state === 'open' ? 'opened' : pull.state,
    created_at: pull.at,
    updated_at: pull.updatedAt,
    user_notes_count: pull.comments.length,
    source_branch: pull.branch,
    target_branch: pull.base,
    source_project_id: pull.source?.id ?? null,
    target_project_id: repo.id,
    sha: pull.head,
    merge_commit_sha: merge?.method === 'merge' ? merge.commit : null,
    squash_commit_sha: merge?.method === 'squash' ? merge.commit : null,
  };
}

export function noteReply({ id, user, body, at, editedAt }: Comment, system = false) {
  return { id, type: null, author: { username: user }, body, system, created_at: at, updated_at: editedAt };
}

/** Returns the users' comments and the system notes, oldest first. */
export function notesReply({ comments, pushes, reviews }: Pull) {
  const systemNote = (event: Event, body: string) => noteReply({ ...event, body, editedAt: event.at }, true);
  return [
    ...comments.map((comment) => noteReply(comment)),
    ...pushes
      .slice(1)
      .map((push) => systemNote(push, `added 1 commit\n\n<ul><li>${push.commit.slice(0, 8)}</li></ul>`)),
    ...reviews.map((review) => systemNote(review, REVIEW_NOTES[review.verdict])),
    ...reviews.flatMap(({ dismissal }) => (dismissal ? systemNote(dismissal, 'unapproved this merge request') : [])),
  ].sort((a, b) => a.id - b.id);
}

/** Returns the decisions with this verdict that still stand. GitLab Free keeps an approval after a push. */
export function standing({ reviews }: Pull, verdict: Review['verdict']): Review[] {
  const newest = new Map(reviews.filter((one) => one.verdict !== 'comment').map((one) => [one.user, one]));
  return [...newest.values()].filter((review) => review.verdict === verdict && !review.dismissal);
}

export function statusReply({ id, commit, name, state, description, url, ref }: Status) {
  return { id, sha: commit, ref, name, status: state, description, target_url: url ?? null };
}
