// A stand-in's state, as GitHub presents it. Required fields that Terrapulse has no use for are filled in later.
import type { Comment, Pull, Review, StandInRepository, Status } from './stand-in-repository';

const REVIEW_STATES = { approve: 'APPROVED', 'request-changes': 'CHANGES_REQUESTED', comment: 'COMMENTED' };
/** A pull request that is not merged has the id of a trial merge in `merge_commit_sha`. */
const TRIAL_MERGE = 'f'.repeat(40);

export const inSeconds = (time: string) => time.replace(/\.\d+/, '');
const pageOf = (repo: StandInRepository, pull: Pull) => repo.gitUrl.replace(/\.git$/, `/pull/${pull.number}`);

export function repositoryReply({ id, path, gitUrl }: StandInRepository) {
  return { id, full_name: path, default_branch: 'main', clone_url: gitUrl };
}

export function pullReply(repo: StandInRepository, pull: Pull) {
  return {
    number: pull.number,
    html_url: pageOf(repo, pull),
    title: pull.title,
    user: { login: pull.user },
    state: pull.state === 'open' ? 'open' : 'closed',
    created_at: inSeconds(pull.at),
    updated_at: inSeconds(pull.updatedAt),
    merged_at: pull.merge ? inSeconds(pull.merge.at) : null,
    merge_commit_sha: pull.merge?.commit ?? TRIAL_MERGE,
    base: { ref: pull.base, repo: repositoryReply(repo) },
    head: { ref: pull.branch, sha: pull.head, repo: pull.source ? repositoryReply(pull.source) : null },
  };
}

export function commentReply(repo: StandInRepository, pull: Pull, { id, user, body, at, editedAt }: Comment) {
  const html_url = `${pageOf(repo, pull)}#issuecomment-${id}`;
  return { id, user: userReply(user), body, html_url, created_at: inSeconds(at), updated_at: inSeconds(editedAt) };
}

export function reviewReply({ id, user, verdict, commit, at, dismissal }: Review) {
  const state = dismissal ? 'DISMISSED' : REVIEW_STATES[verdict];
  return { id, user: userReply(user), state, commit_id: commit, submitted_at: inSeconds(at) };
}

export function statusReply({ id, name, state, description, url }: Status) {
  return { id, context: name, state, description, target_url: url ?? null };
}

/** The name `deleted` stands for a user whose account no longer exists. */
export const userReply = (login: string) => (login === 'deleted' ? null : { login });
