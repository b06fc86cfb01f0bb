import { z } from 'zod';
import { commitId, DELETED_USER, id, optionalText, time, webUrl } from '../fields';
import type { ForgePullRequest } from '../forge';

const username = z
  .object({ username: z.string().min(1) })
  .nullish()
  .transform((user) => user?.username ?? DELETED_USER);

export const project = z.object({ default_branch: z.string().min(1) });
export const user = z.object({ id, username: z.string().min(1) });
export const member = z.object({ access_level: z.number(), state: z.string(), membership_state: z.string().nullish() });

export const mergeRequest = z.object({
  iid: id,
  web_url: webUrl,
  title: z.string(),
  author: username,
  /** `locked` means that GitLab is merging it. */
  state: z.enum(['opened', 'locked', 'closed', 'merged']),
  updated_at: time,
  user_notes_count: z.number(),
  source_branch: z.string(),
  target_branch: z.string().min(1),
  source_project_id: id.nullish(),
  target_project_id: id,
  /** Null if the source branch has never existed, or GitLab has not read it yet. */
  sha: commitId.nullable(),
  merge_commit_sha: commitId.nullable(),
  squash_commit_sha: commitId.nullable(),
  head_pipeline: z.object({ id, project_id: id, sha: z.string(), ref: z.string() }).nullish(),
});
export type MergeRequest = z.output<typeof mergeRequest>;

export function isFork(request: MergeRequest): boolean {
  return request.source_project_id !== request.target_project_id;
}

export function pullRequestOf(request: MergeRequest, head: string): ForgePullRequest {
  // A fast-forward makes no merge commit. The base branch then ends in the squashed commit, or in the head itself.
  const mergeCommit = request.merge_commit_sha ?? request.squash_commit_sha ?? head;
  return {
    number: request.iid,
    url: request.web_url,
    title: request.title,
    author: request.author,
    baseBranch: request.target_branch,
    head,
    isFork: isFork(request),
    // A new comment does not always change `updated_at`, because GitLab limits how often it touches a merge request.
    version: `${request.updated_at} ${head} ${request.user_notes_count}`,
    ...(request.state === 'merged'
      ? { state: 'merged', mergeCommit }
      : { state: request.state === 'closed' ? 'closed' : 'open' }),
  };
}

/** A comment, or with `system` GitLab's own record of an event. Users cannot write or edit system notes. */
export const note = z.object({
  id,
  author: username,
  body: optionalText,
  system: z.boolean(),
  /** `DiffNote` for a comment on a line of the diff. */
  type: z.string().nullish(),
  created_at: time,
  updated_at: time,
});
export type Note = z.output<typeof note>;

export const status = z.object({
  id,
  name: z.string(),
  status: z.string(),
  description: optionalText,
  target_url: optionalText,
});

/** Older versions of GitLab do not give `approved_at`. */
export const approvals = z.object({ approved_by: z.array(z.object({ user: username, approved_at: time.nullish() })) });
export const reviewer = z.object({ user: username, state: z.string(), created_at: time });
/** GitLab adds a version to a merge request for each push. */
export const version = z.object({ id, head_commit_sha: commitId.nullable(), created_at: time });
