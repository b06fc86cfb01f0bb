import { z } from 'zod';
import { checkOf, DELETED_USER, distinctUsers, lastOfEach } from '../fields';
import type { ForgeCheck, ForgePullRequest, ForgeReview } from '../forge';
import { ForgeError } from '../forge-error';
import { MAX_PAGES, type Connection } from '../http/connection';
import { OctokitForge, REPO } from '../octokit-forge';
import { pullRequest, refs, review, status, timelineEvent } from './replies';
import { hasWriteAccess } from './write-access';

const DECISIONS = new Map<string, ForgeReview['decision']>([
  ['APPROVED', 'approved'],
  ['REQUEST_CHANGES', 'changes-requested'],
]);

export class Gitea extends OctokitForge {
  /** Gitea sets no limit. This size is known to work, and fits the 1 MB that nginx lets a request have by default. */
  readonly maxCommentBytes = 200_000;

  constructor(connection: Connection) {
    super(connection, { accept: 'application/json' });
  }

  async openPullRequests(): Promise<ForgePullRequest[]> {
    const all = await this.api.list(pullRequest, `GET ${REPO}/pulls`, { state: 'open', sort: 'oldest' });
    return lastOfEach(all, ({ number }) => number);
  }

  async check(_number: number, commit: string, name: string): Promise<ForgeCheck | undefined> {
    const all = await this.api.list(status, `GET ${REPO}/commits/{commit}/statuses`, { commit });
    const newest = all.sort((a, b) => a.id - b.id).findLast(({ context }) => context === name);
    return newest && checkOf(name, newest.status, newest.description, newest.target_url);
  }

  async reviews(number: number): Promise<ForgeReview[]> {
    const all = await this.listWithoutLinks(review, `GET ${REPO}/pulls/{number}/reviews`, number);
    const decisions = all
      .filter(({ state, user }) => DECISIONS.has(state) && user !== DELETED_USER)
      // A draft keeps its low id when it is submitted, but Gitea then dismisses the user's other decisions.
      .sort((a, b) => Number(b.dismissed) - Number(a.dismissed) || a.id - b.id);
    const reviews: ForgeReview[] = [];
    for (const { user, state, dismissed, official, ...rest } of lastOfEach(decisions, ({ user }) => user)) {
      const decision = DECISIONS.get(state);
      if (dismissed || !decision) continue;
      // `official` means that the user could write at the time, or is on the protected branch's list of approvers.
      const canWrite = (await hasWriteAccess(this.api, user)) ?? official;
      reviews.push({ user, decision, commit: rest.commit_id, at: rest.submitted_at, canWrite });
    }
    return reviews;
  }

  /** The timeline's first push is the author's, for the commits that the pull request was opened with. */
  async contributors(number: number): Promise<string[]> {
    const events = await this.listWithoutLinks(timelineEvent, `GET ${REPO}/issues/{number}/timeline`, number);
    return distinctUsers(events.filter(({ type }) => type === 'pull_push').map(({ user }) => user));
  }

  async canWrite(user: string): Promise<boolean> {
    const canWrite = await hasWriteAccess(this.api, user);
    if (canWrite !== undefined) return canWrite;
    const { options, errors } = this.connection;
    throw new ForgeError('ForgeRefused', {
      message: `Gitea does not let ${errors.caller} see whether ${user} can write to ${options.repository}, because a team has read-only access to it.`,
      hint: 'Give the token the scope `read:organization`, and make its user an owner of the organization. Or give the user admin access to the repository, and add it to each team that can write.',
    });
  }

  protected async readPullRequest(number: number): Promise<ForgePullRequest> {
    const pull = await this.api.call(pullRequest, `GET ${REPO}/pulls/{number}`, { number });
    if (pull.state === 'open') return pull;
    // Gitea reports the branch's tip as the head, even if it was pushed after the merge. The pull request's ref stays.
    const found = await this.api.call(refs, `GET ${REPO}/git/refs/pull/{number}/head`, { number });
    const head = found.find(({ ref }) => ref === this.headRef(number))?.object.sha;
    if (head === undefined) throw this.connection.errors.badAnswer(`has no ${this.headRef(number)}`);
    return { ...pull, head };
  }

  /**
   * Reads a list that has no `Link` header and no reliable total. If no page is asked for, Gitea 1.25 sends the whole
   * list. A server that sends only the first page is noticed, because its second page has new items.
   */
  private async listWithoutLinks<T extends { id: number }>(
    schema: z.ZodType<T>,
    route: string,
    number: number,
  ): Promise<T[]> {
    const items = new Map<number, T>();
    for (let page = 1; page <= MAX_PAGES; page++) {
      const parameters = page === 1 ? { number } : { number, page };
      const found = (await this.api.call(z.array(schema).nullable(), route, parameters)) ?? [];
      if (found.every(({ id }) => items.has(id))) return [...items.values()];
      for (const item of found) items.set(item.id, item);
    }
    throw this.connection.errors.tooMany(route);
  }
}
