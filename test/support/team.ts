import { setTimeout as delay } from 'node:timers/promises';
import { PULL_REQUESTS, RUNS, STACKS } from '@terrapulse/api';
import type { Store } from '@terrapulse/platform';
import { recordProvoked } from '@terrapulse/tools';
import { expect } from 'vitest';
import type { Namespace } from './cluster';
import type { Files, RepositoryOptions, TestForge, TestRepository } from './forges/test-forge';
import type { Machine } from './machine';
import { list, secret, stackManifest, withReason } from './stacks';
import { until } from './wait';

/** A namespace on either platform. */
export interface Site {
  namespace: string;
  store: Store;
  apply(...objects: object[]): Promise<unknown>;
  cli(...args: string[]): Promise<{ code: number | null; stdout: string; stderr: string }>;
}

export function siteOn(machine: Machine, namespace = 'default'): Site {
  return {
    namespace,
    get store() {
      return machine.store;
    },
    apply: async (...objects) => {
      const { code, stderr } = await machine.apply(list(...objects), '-n', namespace);
      expect({ code, stderr }).toMatchObject({ code: 0 });
    },
    cli: (...args) => machine.cli(...args, '-n', namespace),
  };
}

export function siteIn(namespace: Namespace): Site {
  return {
    namespace: namespace.name,
    store: namespace.store,
    apply: (...objects) => namespace.apply(...objects),
    cli: (...args) => namespace.cli(args),
  };
}

/** A module with one resource, which is replaced whenever `version` changes. */
export const versioned = (version: string, more = '') =>
  `resource "terraform_data" "a" {\n  triggers_replace = "${version}"\n}\n${more}`;

let bots = 0;

/**
 * A team with a repository on a forge, and Stacks that preview its pull requests. `ann` writes changes, `bob` reviews
 * them, and `eve` may only read. Each team's Terrapulse has its own account, `bot`.
 */
export class Team<R extends TestRepository = TestRepository> {
  private branches = 0;

  private constructor(
    readonly site: Site,
    readonly forge: TestForge,
    readonly repository: R,
    readonly bot: string,
    readonly token: string,
  ) {}

  static async create<R extends TestRepository>(
    site: Site,
    forge: TestForge & { createRepository(options: RepositoryOptions): Promise<R> },
    files: Files,
  ): Promise<Team<R>> {
    const bot = `bot${++bots}`;
    const collaborators = { ann: 'write', bob: 'write', eve: 'read', [bot]: 'admin' } as const;
    const repository = (await forge.createRepository({ files, collaborators })) as R;
    const team = new Team(site, forge, repository, bot, await forge.user(bot));
    await site.apply(...team.secrets());
    return team;
  }

  /** The same team's view from another namespace, which may use another account. */
  in(site: Site, account = { bot: this.bot, token: this.token }): Team<R> {
    return new Team(site, this.forge, this.repository, account.bot, account.token);
  }

  secrets() {
    return [secret('forge', { token: this.token }), secret('git', { username: this.bot, password: this.token })];
  }

  /** Returns a Stack for the folder `name`, which applies what was reviewed. */
  stack(name: string, { previews, ...spec }: any = {}, interval = '1s') {
    return stackManifest(name, {
      source: { git: { url: this.repository.gitUrl, interval, secretRef: { name: 'git' } } },
      path: name,
      watchPaths: [name],
      planAs: {},
      previews: {
        forge: this.forge.kind,
        apiUrl: this.forge.apiUrl,
        secretRef: { name: 'forge' },
        interval,
        ...previews,
      },
      approval: { mode: 'Reviewed' },
      ...spec,
    });
  }

  /** Creates Stacks, and approves each one's first plan, in order. */
  async bringUp(...stacks: { metadata: { name: string } }[]) {
    await this.site.apply(...stacks);
    for (const { metadata } of stacks) {
      await this.reaches(metadata.name, 'AwaitingApproval');
      expect(await this.site.cli('approve', metadata.name, '--wait')).toMatchObject({ code: 0 });
      await this.reaches(metadata.name, 'Succeeded');
    }
  }

  async get(name: string): Promise<any> {
    const stack = await this.site.store.get(STACKS, { namespace: this.site.namespace, name });
    const failure = stack?.status?.previews?.failure;
    recordProvoked(failure?.reason, failure?.hint);
    return stack;
  }

  reaches(name: string, reason: string) {
    return until(async () => withReason(await this.get(name), reason));
  }

  async pullRequest(number: number): Promise<any> {
    const all = await this.site.store.list(PULL_REQUESTS, { namespace: this.site.namespace });
    const found: any = all.find(({ spec }) => spec.number === number);
    for (const { failure } of [found?.status ?? {}, ...(found?.status?.stacks ?? [])])
      recordProvoked(failure?.reason, failure?.hint);
    return found;
  }

  async previews(): Promise<any[]> {
    return (await this.site.store.list(RUNS, { namespace: this.site.namespace })).filter(({ spec }) => spec.preview);
  }

  /** Opens a pull request as `ann`. */
  async open(files: Files) {
    const branch = `change-${++this.branches}`;
    const head = await this.repository.push('ann', branch, files);
    return { branch, head, number: await this.repository.open('ann', branch) };
  }

  /** Waits until Terrapulse's check on a commit has this state, and returns the check. */
  check(commit: string, state: 'pending' | 'success' | 'failure') {
    return until(async () => {
      const last = (await this.repository.statuses(commit)).at(-1);
      expect(last?.state.replace(/^failed$/, 'failure').replace('running', 'pending'), last?.description).toBe(state);
      return last;
    });
  }

  /** Waits until Terrapulse has exactly one comment on a pull request, and that comment has all of these texts. */
  comment(number: number, ...texts: string[]) {
    return until(async () => {
      const own = (await this.repository.comments(number)).filter(({ author }) => author === this.bot);
      expect(own.length).toBe(1);
      for (const text of texts) expect(own[0]!.body).toContain(text);
      return own[0]!.body;
    });
  }

  /** Opens a pull request, and has `bob` approve it once it has been previewed. */
  async reviewed(files: Files) {
    const opened = await this.open(files);
    await this.check(opened.head, 'success');
    await this.repository.review('bob', opened.number, 'approve');
    return opened;
  }

  /** Waits until a Stack's plan of this commit has been compared with a pull request, and has to wait for a person. */
  async refusal(name: string, commit: string) {
    const { status } = await until(async () => {
      const stack = await this.reaches(name, 'AwaitingApproval');
      expect(stack.status.lastRun.revision).toContain(commit);
      return stack.status.pendingPlan.review.pullRequest && stack;
    });
    return status.pendingPlan.review;
  }

  /**
   * Checks that Terrapulse repeats no write to the forge after `restart`. A new pull request that affects no Stack
   * shows when the new control plane has caught up.
   */
  async expectNoRepeatedWrite(restart: () => Promise<unknown>) {
    const before = this.forge.writesBy(this.bot).length;
    await restart();
    const { head } = await this.open({ 'README.md': 'Hello\n' });
    await this.check(head, 'success');
    const since = this.forge.writesBy(this.bot).slice(before);
    expect(since.filter((write) => !write.includes(head))).toEqual([]);
  }

  async history(name: string): Promise<any[]> {
    return JSON.parse((await this.site.cli('history', name, '-o', 'json')).stdout);
  }
}

/** Waits for the next whole second. A forge's times have no fractions, so that is when they become distinguishable. */
export const nextSecond = () => delay(1001 - (Date.now() % 1000));
