import { isGitHubApp } from '@terrapulse/credentials';
import { checkOf, DELETED_USER, distinctUsers, lastOfEach } from '../fields';
import type { ForgeCheck, ForgePullRequest, ForgeReview } from '../forge';
import type { Connection } from '../http/connection';
import { ignoreStatus } from '../http/errors';
import { OctokitForge, REPO } from '../octokit-forge';
import * as replies from './replies';

/** Later versions of the API leave out `merge_commit_sha`. */
const HEADERS = { accept: 'application/vnd.github+json', 'x-github-api-version': '2022-11-28' };
/** GitHub lists no more of a pull request's commits than this. */
const MAX_COMMITS = 250;

export class GitHub extends OctokitForge {
  /** The limit is 65,536 characters, and no character is shorter than a byte. */
  readonly maxCommentBytes = 65_536;

  constructor(connection: Connection) {
    super(connection, HEADERS);
  }

  override async login(): Promise<string> {
    const { credential, apiUrl } = this.connection.options;
    if (!isGitHubApp(credential)) return super.login();
    const { json } = await this.connection.sendAsApp({
      method: 'GET',
      url: new URL(`${apiUrl}/app`),
      headers: HEADERS,
    });
    return `${this.connection.parse(replies.app, json).slug}[bot]`;
  }

  async openPullRequests(): Promise<ForgePullRequest[]> {
    const order = { state: 'open', sort: 'created', direction: 'asc' };
    const all = await this.api.list(replies.pullRequest, `GET ${REPO}/pulls`, order);
    return lastOfEach(all, ({ number }) => number).map(replies.pullRequestOf);
  }

  /** GitHub lists statuses newest first, and ignores the case of their names. */
  async check(_number: number, commit: string, name: string): Promise<ForgeCheck | undefined> {
    const isWanted = ({ context }: { context: string }): boolean => context.toLowerCase() === name.toLowerCase();
    const all = await this.api.list(replies.status, `GET ${REPO}/commits/{commit}/statuses`, { commit }, isWanted);
    const newest = all.find(isWanted);
    return newest && checkOf(name, newest.state, newest.description, newest.target_url);
  }

  /** A review that only comments leaves the user's decision as it was. */
  async reviews(number: number): Promise<ForgeReview[]> {
    const all = await this.api.list(replies.review, `GET ${REPO}/pulls/{number}/reviews`, { number });
    const decisions = all
      .filter((review) => review !== undefined)
      .sort((a, b) => a.submitted_at.localeCompare(b.submitted_at) || a.id - b.id);
    const reviews: ForgeReview[] = [];
    for (const { user, state, commit_id: commit, submitted_at: at } of lastOfEach(decisions, ({ user }) => user)) {
      if (state === 'DISMISSED' || user === DELETED_USER) continue;
      const decision = state === 'APPROVED' ? 'approved' : 'changes-requested';
      reviews.push({ user, decision, commit: commit ?? undefined, at, canWrite: await this.canWrite(user) });
    }
    return reviews;
  }

  /**
   * A commit can name anyone as its author, so the branch's log of pushes is read too. That log is not available for a
   * fork, nor on older versions of GitHub Enterprise Server.
   */
  async contributors(number: number): Promise<string[]> {
    const pull = await this.api.call(replies.pullRequestHistory, `GET ${REPO}/pulls/{number}`, { number });
    if (pull.commits > MAX_COMMITS) throw this.connection.errors.tooMany('commits');
    const commits = await this.api.list(replies.commit, `GET ${REPO}/pulls/{number}/commits`, { number });
    const pushers = replies.isFork(pull) ? [] : await this.pushers(pull.head.ref, pull.created_at);
    return distinctUsers([pull.user, ...pushers, ...commits.flatMap(({ author, committer }) => [author, committer])]);
  }

  async canWrite(user: string): Promise<boolean> {
    if (user === DELETED_USER) return false;
    const found = await this.api
      .call(replies.permission, `GET ${REPO}/collaborators/{user}/permission`, { user })
      .catch(ignoreStatus(404));
    // A 404 means that there is no such user, unless the token cannot see the repository.
    if (!found) await this.repository();
    // The role Maintain is reported as `write`, and Triage as `read`.
    return found?.permission === 'write' || found?.permission === 'admin';
  }

  protected async readPullRequest(number: number): Promise<ForgePullRequest> {
    return replies.pullRequestOf(await this.api.call(replies.pullRequest, `GET ${REPO}/pulls/{number}`, { number }));
  }

  private async pushers(branch: string, since: string): Promise<string[]> {
    const isEarlier = ({ timestamp }: { timestamp: string }): boolean => timestamp < since;
    const log = await this.api
      .list(replies.activity, `GET ${REPO}/activity`, { ref: `refs/heads/${branch}`, direction: 'desc' }, isEarlier)
      .catch(ignoreStatus(404));
    return (log ?? [])
      .filter((entry) => !isEarlier(entry) && entry.activity_type !== 'branch_deletion')
      .map(({ actor }) => actor);
  }
}
