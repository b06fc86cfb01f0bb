import type { Gitea } from '../gitea';
import { until } from '../wait';
import { pushFiles } from './git';
import type { Access, Files, MergeMethod, PullRequestOptions, TestRepository, Verdict } from './test-forge';

const REVIEW_EVENTS = { approve: 'APPROVED', 'request-changes': 'REQUEST_CHANGES', comment: 'COMMENT' };
/** In Gitea, `pull_request` stands for every event of a pull request, including comments and reviews. */
const WEBHOOK_EVENTS = ['push', 'pull_request', 'issue_comment'];

export class GiteaRepository implements TestRepository {
  readonly gitUrl: string;
  /** The pull requests that were opened from this repository's branches. */
  private readonly opened: { branch: string; target: GiteaRepository; number: number }[] = [];

  constructor(
    private readonly gitea: Gitea,
    readonly path: string,
    private readonly owner: string,
  ) {
    this.gitUrl = `${gitea.url}/${path}.git`;
  }

  /** Calls the API as `user`. `path` is relative to the repository. */
  api(user: string, method: string, path: string, body?: object): Promise<any> {
    return this.gitea.api(user, method, `/repos/${this.path}${path}`, body);
  }

  async setAccess(user: string, permission: Access): Promise<void> {
    await this.gitea.user(user);
    await this.api(this.owner, 'PUT', `/collaborators/${user}`, { permission });
  }

  async addWebhook(url: string, secret: string, events = WEBHOOK_EVENTS): Promise<void> {
    const config = { url, secret, content_type: 'json' };
    await this.api(this.owner, 'POST', '/hooks', { type: 'gitea', active: true, events, config });
  }

  async push(user: string, branch: string, files: Files): Promise<string> {
    const commit = await pushFiles(await this.urlFor(user), user, branch, files);
    // Gitea handles a push in the background, after git has been answered.
    if (branch === 'main') await until(async () => !(await this.get('')).empty);
    for (const { target, number } of this.opened.filter((pull) => pull.branch === branch)) {
      if ((await target.get(`/pulls/${number}`)).state !== 'open') continue;
      await until(async () => (await target.tip(`refs/pull/${number}/head`)) === commit);
      await until(async () => JSON.stringify(await target.get(`/issues/${number}/timeline`)).includes(commit));
    }
    return commit;
  }

  /** Opens a pull request by pushing to `refs/for/main/TOPIC`, which needs only read access. Returns its number. */
  async openByAgit(user: string, topic: string, files: Files): Promise<number> {
    const commit = await pushFiles(await this.urlFor(user), user, 'main', files, `refs/for/main/${topic}`);
    return (await this.get('/pulls')).find(({ head }: any) => head.sha === commit).number;
  }

  async tip(ref: string): Promise<string> {
    const name = ref.startsWith('refs/') ? ref : `refs/heads/${ref}`;
    return [await this.get(`/git/${name}`)].flat().find((found) => found.ref === name).object.sha;
  }

  async fork(user: string): Promise<GiteaRepository> {
    return new GiteaRepository(this.gitea, (await this.api(user, 'POST', '/forks', {})).full_name, user);
  }

  async open(user: string, branch: string, options: PullRequestOptions = {}): Promise<number> {
    const { title = `Change ${branch}`, base = 'main' } = options;
    const source = (options.fork as GiteaRepository | undefined) ?? this;
    const head = options.fork ? `${source.owner}:${branch}` : branch;
    const { number } = await this.api(user, 'POST', '/pulls', { title, base, head });
    source.opened.push({ branch, target: this, number });
    return number;
  }

  async close(user: string, number: number): Promise<void> {
    await this.api(user, 'PATCH', `/pulls/${number}`, { state: 'closed' });
  }

  async reopen(user: string, number: number): Promise<void> {
    await this.api(user, 'PATCH', `/pulls/${number}`, { state: 'open' });
  }

  async comment(user: string, number: number, body: string): Promise<number> {
    return (await this.api(user, 'POST', `/issues/${number}/comments`, { body })).id;
  }

  async editComment(user: string, _number: number, id: number, body: string): Promise<void> {
    await this.api(user, 'PATCH', `/issues/comments/${id}`, { body });
  }

  async deleteComment(user: string, _number: number, id: number): Promise<void> {
    await this.api(user, 'DELETE', `/issues/comments/${id}`);
  }

  /** Gitea refuses an approval by the pull request's author. */
  async review(user: string, number: number, verdict: Verdict): Promise<void> {
    await this.api(user, 'POST', `/pulls/${number}/reviews`, { event: REVIEW_EVENTS[verdict], body: 'Reviewed.' });
  }

  async dismiss(reviewer: string, number: number): Promise<void> {
    const reviews = await this.get(`/pulls/${number}/reviews`);
    const { id } = reviews.findLast(({ user, state }: any) => user?.login === reviewer && state !== 'COMMENT');
    await this.api(this.owner, 'POST', `/pulls/${number}/reviews/${id}/dismissals`, { message: 'Dismissed.' });
  }

  async merge(user: string, number: number, method: MergeMethod = 'merge'): Promise<string> {
    // After each push to either branch, Gitea answers 405 until it has checked the pull request for conflicts.
    const outcome = await until(() =>
      this.api(user, 'POST', `/pulls/${number}/merge`, { Do: method }).then(
        () => 'merged',
        (error) => (/try again later/i.test(error.message) ? undefined : error),
      ),
    );
    if (outcome !== 'merged') throw outcome;
    return this.tip((await this.get(`/pulls/${number}`)).base.ref);
  }

  async comments(number: number) {
    const comments: any[] = await this.get(`/issues/${number}/comments`);
    return comments.map(({ id, user, body }) => ({ id: id as number, author: `${user.login}`, body: `${body}` }));
  }

  async statuses(commit: string) {
    const statuses: any[] = await this.get(`/commits/${commit}/statuses?limit=50`);
    return statuses
      .sort((a, b) => a.id - b.id)
      .map(({ context, status, description }) => ({ name: context, state: status, description }));
  }

  private get(path: string): Promise<any> {
    return this.api(this.owner, 'GET', path);
  }

  private async urlFor(user: string): Promise<string> {
    return this.gitUrl.replace('://', `://${user}:${await this.gitea.user(user)}@`);
  }
}
