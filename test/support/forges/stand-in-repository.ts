import { join } from 'node:path';
import { git, inClone, pushFiles } from './git';
import type { StandIn } from './stand-in';
import type { Access, Files, MergeMethod, PullRequestOptions, TestRepository, Verdict } from './test-forge';

/** Something that a user did. `at` is in ISO 8601, and no two events have the same time. */
export interface Event {
  id: number;
  user: string;
  at: string;
}
export type Comment = Event & { body: string; editedAt: string };
export type Review = Event & { verdict: Verdict; commit: string; dismissal?: Event };
export type Status = Event & {
  commit: string;
  name: string;
  state: string;
  description: string;
  url?: string;
  ref?: string;
};

export interface Pull extends Event {
  number: number;
  title: string;
  base: string;
  branch: string;
  /** Undefined if the fork has been deleted. */
  source: StandInRepository | undefined;
  state: 'open' | 'closed' | 'merged';
  head: string;
  updatedAt: string;
  /** The first is for the commit that the pull request was opened with. */
  pushes: (Event & { commit: string })[];
  /** `user` is the commit's author. */
  commits: { commit: string; user: string }[];
  comments: Comment[];
  reviews: Review[];
  merge?: Event & { method: MergeMethod; commit: string };
}

/** A real git repository, and its pull requests in a form that either stand-in can present. */
export class StandInRepository implements TestRepository {
  readonly id: number;
  readonly gitUrl: string;
  readonly dir: string;
  readonly pulls: Pull[] = [];
  readonly allStatuses: Status[] = [];

  constructor(
    private readonly forge: StandIn,
    readonly path: string,
    readonly access: Record<string, Access>,
    readonly isPublic: boolean,
  ) {
    this.id = forge.event('').id;
    this.gitUrl = `${forge.url}/${path}.git`;
    this.dir = join(forge.root, `${path}.git`);
    forge.repositories.set(path, this);
  }

  /** `author` is the user whom the commit names, if that is not the one who pushes it. */
  async push(user: string, branch: string, files: Files, author = user): Promise<string> {
    const commit = await pushFiles(this.dir, author, branch, files);
    for (const target of this.forge.repositories.values())
      for (const pull of target.pulls)
        if (pull.source === this && pull.branch === branch && pull.state === 'open') await target.follow(user, pull);
    return commit;
  }

  tip(ref: string): Promise<string> {
    return git(this.dir, '', 'rev-parse', '--verify', ref);
  }

  async fork(user: string): Promise<StandInRepository> {
    const fork = new StandInRepository(
      this.forge,
      `${user}/${this.path.split('/').at(-1)}`,
      { [user]: 'admin' },
      false,
    );
    await git(this.forge.root, user, 'clone', '-q', '--bare', '--template=', this.dir, fork.dir);
    return fork;
  }

  deleteFork(number: number): void {
    this.pull(number).source = undefined;
  }

  async open(user: string, branch: string, options: PullRequestOptions = {}): Promise<number> {
    const { title = `Change ${branch}`, base = 'main', fork = this } = options;
    const event = this.forge.event(user);
    const pull: Pull = {
      ...{ ...event, title, base, branch, number: this.pulls.length + 1, source: fork as StandInRepository },
      ...{ state: 'open', head: '', updatedAt: event.at, pushes: [], commits: [], comments: [], reviews: [] },
    };
    await this.follow(user, pull);
    return this.pulls.push(pull);
  }

  async close(user: string, number: number): Promise<void> {
    this.touch(user, this.pull(number));
    this.pull(number).state = 'closed';
  }

  async reopen(user: string, number: number): Promise<void> {
    await this.follow(user, this.pull(number));
    this.touch(user, this.pull(number));
    this.pull(number).state = 'open';
  }

  async comment(user: string, number: number, body: string): Promise<number> {
    const event = this.touch(user, this.pull(number));
    this.pull(number).comments.push({ ...event, body, editedAt: event.at });
    return event.id;
  }

  async editComment(user: string, number: number, id: number, body: string): Promise<void> {
    const pull = this.pull(number);
    Object.assign(
      pull.comments.find((one) => one.id === id)!,
      { body, editedAt: this.touch(user, pull).at },
    );
  }

  async deleteComment(_user: string, number: number, id: number): Promise<void> {
    this.pull(number).comments = this.pull(number).comments.filter((one) => one.id !== id);
  }

  /** The author may approve, as GitLab can allow. The real GitHub refuses that. */
  async review(user: string, number: number, verdict: Verdict): Promise<void> {
    const pull = this.pull(number);
    pull.reviews.push({ ...this.touch(user, pull), verdict, commit: pull.head });
  }

  async dismiss(reviewer: string, number: number): Promise<void> {
    const pull = this.pull(number);
    const review = pull.reviews.findLast(({ user, verdict }) => user === reviewer && verdict !== 'comment');
    review!.dismissal = this.touch(reviewer, pull);
  }

  /** On GitLab, `squash` and `rebase` end in a fast-forward, and `rebase` first rewrites the source branch. */
  async merge(user: string, number: number, method: MergeMethod = 'merge'): Promise<string> {
    const pull = this.pull(number);
    const commit = await inClone(this.dir, user, async (run) => {
      await run('fetch', '-q', 'origin', this.forge.headRef(number));
      await run('switch', '-q', '--detach', method === 'rebase' ? pull.head : `origin/${pull.base}`);
      if (method === 'rebase') await run('rebase', '-q', `origin/${pull.base}`);
      else if (method === 'merge') await run('merge', '-q', '--no-ff', '-m', `Merge ${pull.branch}`, pull.head);
      else await run('merge', '-q', '--squash', pull.head).then(() => run('commit', '-q', '-m', pull.title));
      if (method === 'rebase' && this.forge.kind === 'GitLab') {
        await run('push', '-q', '--force', pull.source!.dir, `HEAD:refs/heads/${pull.branch}`);
        await this.follow(user, pull);
      }
      await run('push', '-q', 'origin', `HEAD:refs/heads/${pull.base}`);
      return run('rev-parse', 'HEAD');
    });
    Object.assign(pull, { state: 'merged', merge: { ...this.touch(user, pull), method, commit } });
    return commit;
  }

  async comments(number: number) {
    return this.pull(number).comments.map(({ id, user, body }) => ({ id, author: user, body }));
  }

  async statuses(commit: string) {
    const statuses = this.allStatuses.filter((status) => status.commit === commit);
    return statuses.map(({ name, state, description }) => ({ name, state, description }));
  }

  private pull(number: number): Pull {
    return this.pulls[number - 1]!;
  }

  private touch(user: string, pull: Pull): Event {
    const event = this.forge.event(user);
    pull.updatedAt = event.at;
    return event;
  }

  /** Moves the pull request's ref to the tip of its branch. */
  private async follow(user: string, pull: Pull): Promise<void> {
    const ref = this.forge.headRef(pull.number);
    await git(this.dir, user, 'fetch', '-q', pull.source!.dir, `+refs/heads/${pull.branch}:${ref}`);
    const log = await git(this.dir, user, 'log', '--reverse', '--format=%H %an', `refs/heads/${pull.base}..${ref}`);
    const head = await this.tip(ref);
    if (head === pull.head) return;
    pull.commits = [...log.matchAll(/^(\S+) (.+)$/gm)].map(([, commit, user]) => ({ commit: commit!, user: user! }));
    pull.head = head;
    pull.pushes.push({ ...this.touch(user, pull), commit: head });
  }
}
