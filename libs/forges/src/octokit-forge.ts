import type { Credential } from '@terrapulse/credentials';
import { z } from 'zod';
import { id, lastOfEach, optionalText, time, userLogin, webUrl } from './fields';
import type { Forge, ForgeCheck, ForgeComment, ForgePullRequest, ForgeRepository, ForgeReview } from './forge';
import type { Connection } from './http/connection';
import { ignoreStatus, isStatus } from './http/errors';
import { OctokitApi } from './http/octokit-api';
import { cloneUrlOf } from './locate';

export const REPO = '/repos/{owner}/{repo}';

const repository = z.object({ default_branch: z.string().min(1) });
const comment = z
  .object({ id, user: userLogin, body: optionalText, html_url: webUrl, updated_at: time })
  .transform(({ id, user, body, html_url, updated_at }): ForgeComment => {
    return { id, author: user, body, url: html_url, updatedAt: updated_at };
  });

/** The requests that are the same on GitHub and on Gitea. */
export abstract class OctokitForge implements Forge {
  abstract readonly maxCommentBytes: number;
  protected readonly connection: Connection;
  protected readonly api: OctokitApi;

  constructor(connection: Connection, headers: Record<string, string>) {
    this.connection = connection;
    this.api = new OctokitApi(connection, headers);
  }

  abstract openPullRequests(): Promise<ForgePullRequest[]>;
  abstract check(number: number, commit: string, name: string): Promise<ForgeCheck | undefined>;
  abstract reviews(number: number): Promise<ForgeReview[]>;
  abstract contributors(number: number): Promise<string[]>;
  abstract canWrite(user: string): Promise<boolean>;
  /** Like `pullRequest`, but rejects if the forge answers 404. */
  protected abstract readPullRequest(number: number): Promise<ForgePullRequest>;

  headRef(number: number): string {
    return `refs/pull/${number}/head`;
  }

  async login(): Promise<string> {
    return (await this.api.call(z.object({ login: z.string().min(1) }), 'GET /user')).login;
  }

  async repository(): Promise<ForgeRepository> {
    const { default_branch: defaultBranch } = await this.api.call(repository, `GET ${REPO}`);
    return { defaultBranch, cloneUrl: cloneUrlOf(this.connection.options) };
  }

  gitCredential(): Promise<Credential> {
    return this.connection.gitCredential();
  }

  async pullRequest(number: number): Promise<ForgePullRequest | undefined> {
    const found = await this.readPullRequest(number).catch(ignoreStatus(404));
    // A forge also answers 404 if the token cannot see the repository or its pull requests.
    if (!found) await this.api.list(z.unknown(), `GET ${REPO}/pulls`, {}, () => true);
    return found;
  }

  async comments(number: number): Promise<ForgeComment[]> {
    const all = await this.api.list(comment, `GET ${REPO}/issues/{number}/comments`, { number });
    return lastOfEach(all, ({ id }) => id).sort((a, b) => a.id - b.id);
  }

  createComment(number: number, body: string): Promise<ForgeComment> {
    return this.api.call(comment, `POST ${REPO}/issues/{number}/comments`, { number, body });
  }

  async editComment(number: number, id: number, body: string): Promise<ForgeComment | undefined> {
    try {
      return await this.api.call(comment, `PATCH ${REPO}/issues/comments/{id}`, { id, body });
    } catch (error) {
      // A 404 may also mean that the token has lost its access.
      if (isStatus(error, 404) && !(await this.comments(number)).some((one) => one.id === id)) return undefined;
      throw error;
    }
  }

  async setCheck(_number: number, commit: string, { name, state, description, url }: ForgeCheck): Promise<void> {
    const status = { commit, context: name, state, description, target_url: url };
    await this.api.call(z.object({ id }), `POST ${REPO}/statuses/{commit}`, status);
  }
}
