import { z } from 'zod';
import { commitId, id, optionalText, time, userLogin, webUrl } from '../fields';
import type { ForgePullRequest } from '../forge';

const fields = z.object({
  number: id,
  html_url: webUrl,
  title: z.string(),
  user: userLogin,
  state: z.enum(['open', 'closed']),
  comments: z.number(),
  updated_at: time,
  base: z.object({ ref: z.string().min(1), repo_id: id }),
  head: z.object({ sha: commitId, label: optionalText, repo_id: z.number().nullish() }),
  /** Only Forgejo has this field. It is 0 for a pull request from a branch. */
  flow: z.number().optional(),
});

export const pullRequest = z
  .discriminatedUnion('merged', [
    fields.extend({ merged: z.literal(false) }),
    fields.extend({ merged: z.literal(true), merge_commit_sha: commitId }),
  ])
  .transform((pull): ForgePullRequest => {
    const { base, head } = pull;
    // Anyone who can read a repository can open a pull request by pushing to refs/for/BRANCH, which is called AGit.
    // Gitea then reports the repository itself as the head's, but with no branch name in `label`.
    const isAgit = head.label === '' || Boolean(pull.flow);
    return {
      number: pull.number,
      url: pull.html_url,
      title: pull.title,
      author: pull.user,
      baseBranch: base.ref,
      head: head.sha,
      isFork: isAgit || head.repo_id !== base.repo_id,
      // `updated_at` is in whole seconds, so it can miss a second change.
      version: `${pull.updated_at} ${head.sha} ${pull.comments}`,
      ...(pull.merged ? { state: 'merged', mergeCommit: pull.merge_commit_sha } : { state: pull.state }),
    };
  });

export const refs = z.array(z.object({ ref: z.string(), object: z.object({ sha: commitId }) }));

export const status = z.object({
  id,
  context: z.string(),
  status: z.string(),
  description: optionalText,
  target_url: optionalText,
});

export const review = z.object({
  id,
  user: userLogin,
  state: z.string(),
  commit_id: commitId.optional().catch(undefined),
  submitted_at: time,
  dismissed: z.boolean(),
  official: z.boolean(),
});

export const timelineEvent = z.object({ id, type: z.string(), user: userLogin });
