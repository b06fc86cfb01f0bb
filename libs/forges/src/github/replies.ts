import { z } from 'zod';
import { commitId, id, optionalText, time, userLogin, webUrl } from '../fields';
import type { ForgePullRequest } from '../forge';

const fields = z.object({
  number: id,
  html_url: webUrl,
  title: z.string(),
  user: userLogin,
  state: z.enum(['open', 'closed']),
  created_at: time,
  updated_at: time,
  base: z.object({ ref: z.string().min(1), repo: z.object({ id }) }),
  /** `repo` is null if the fork has been deleted. */
  head: z.object({ ref: z.string(), sha: commitId, repo: z.object({ id }).nullish() }),
});

/** Until the merge, `merge_commit_sha` is that of a trial merge, so it is read only once `merged_at` is set. */
export const pullRequest = z.union([
  fields.extend({ merged_at: z.null() }),
  fields.extend({ merged_at: z.string(), merge_commit_sha: commitId }),
]);

/** Only the reply for a single pull request has the number of commits. */
export const pullRequestHistory = fields.extend({ commits: z.number() });

export function isFork({ base, head }: z.output<typeof fields>): boolean {
  return head.repo?.id !== base.repo.id;
}

export function pullRequestOf(pull: z.output<typeof pullRequest>): ForgePullRequest {
  return {
    number: pull.number,
    url: pull.html_url,
    title: pull.title,
    author: pull.user,
    baseBranch: pull.base.ref,
    head: pull.head.sha,
    isFork: isFork(pull),
    version: `${pull.updated_at} ${pull.head.sha}`,
    ...(pull.merged_at === null ? { state: pull.state } : { state: 'merged', mergeCommit: pull.merge_commit_sha }),
  };
}

export const status = z.object({
  context: z.string(),
  state: z.string(),
  description: optionalText,
  target_url: optionalText,
});

export const review = z.union([
  z.object({ state: z.enum(['COMMENTED', 'PENDING']) }).transform(() => undefined),
  z.object({
    id,
    user: userLogin,
    state: z.enum(['APPROVED', 'CHANGES_REQUESTED', 'DISMISSED']),
    commit_id: commitId.nullable(),
    submitted_at: time,
  }),
]);

export const commit = z.object({ author: userLogin, committer: userLogin });
export const activity = z.object({ activity_type: z.string(), timestamp: time, actor: userLogin });
export const permission = z.object({ permission: z.string() });
export const app = z.object({ slug: z.string().min(1) });
