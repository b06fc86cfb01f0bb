import { fitName, REPOSITORY_LABEL, type PullRequest, type Ref } from '@terrapulse/api';
import { backoffMs } from '@terrapulse/controller';
import { failure, FailureError, type Failure } from '@terrapulse/failures';
import { ForgeError, type Forge, type ForgePullRequest } from '@terrapulse/forges';
import { durationMs, messageOf } from '@terrapulse/text';
import type { PreviewsOptions } from '../options';
import { Connector, type Connection } from './connection';
import { MergeCache } from './merge-cache';
import { follows, repositoryIdOf, type RepositorySettings, type Subscription } from './subscription';

/** What the forge last said about a pull request. `deleted` means that the forge no longer has it. */
export type ForgeAnswer = ForgePullRequest | { state: 'deleted' };

const RETRY_INITIAL_MS = 2000;
/** The shortest time between two polls. One push causes several webhooks, and one poll is enough for all of them. */
const MIN_GAP_MS = 200;
/** If a forge lists its open pull requests but fails this often to give a closed one, that one counts as deleted. */
const MAX_FAILED_READS = 10;

/**
 * One repository, as the Stacks of one namespace see it. It polls the forge in the background for the pull requests,
 * and keeps the last answer. A webhook only makes it poll at once, so a lost or forged webhook does no harm.
 */
export class Repository {
  readonly id: string;
  readonly settings: RepositorySettings;
  /** The same for all repositories that set the same check on the same commits. */
  readonly checkKey: string;
  /** By the Stack's name. */
  readonly subscriptions = new Map<string, Subscription>();
  readonly merges: MergeCache;
  /** Why the last poll failed. */
  failure: Failure | undefined;
  /** How many polls have ended, with or without success. */
  polls = 0;
  private readonly options: PreviewsOptions;
  private readonly onPolled: () => void;
  private readonly connector: Connector;
  private readonly stopping = new AbortController();
  private answers = new Map<number, ForgeAnswer>();
  /** The commits that `catchUpWith` has polled for since the last routine poll. */
  private readonly caughtUpWith = new Set<string>();
  /** How many polls in a row could not read each pull request that is no longer open. */
  private readonly failedReads = new Map<number, number>();
  private failures = 0;
  private isWanted = false;
  private notBefore = 0;
  private polling: Promise<void> | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(settings: RepositorySettings, options: PreviewsOptions, onPolled: () => void) {
    this.id = repositoryIdOf(settings);
    this.settings = settings;
    this.checkKey = JSON.stringify([settings.apiUrl, settings.repository.toLowerCase(), settings.checkName]);
    this.options = options;
    this.onPolled = onPolled;
    this.connector = new Connector(settings, options);
    this.merges = new MergeCache(options.inputs, this.stopping.signal);
  }

  get connection(): Connection | undefined {
    return this.connector.current;
  }

  /**
   * The account on the forge. If the forge has not answered since this control plane became the leader, the account is
   * taken from a Stack's status, so that the namespace's previews do not drop out of a shared comment and check.
   */
  get account(): string | undefined {
    if (this.connection) return this.connection.login;
    const stored = [...this.subscriptions.values()].map(({ stack }) => stack.status?.previews);
    return stored.find((previews) => previews?.id === this.id)?.account;
  }

  openPullRequests(): ForgePullRequest[] {
    return [...this.answers.values()].flatMap((answer) => (answer.state === 'open' ? answer : []));
  }

  /** The numbers of the pull requests that are open, or that still have a PullRequest. */
  numbers(): number[] {
    return [...new Set([...this.answers.keys(), ...this.objects().map(({ spec }) => spec.number)])];
  }

  latestOf(number: number): ForgeAnswer | undefined {
    return this.answers.get(number);
  }

  refOf(number: number): Ref {
    const { namespace, repository } = this.settings;
    const words = repository
      .split('/')
      .at(-1)
      ?.toLowerCase()
      .match(/[a-z0-9]+/g) ?? ['repository'];
    return { namespace, name: `${fitName(words.join('-'), 40)}-${number}-${this.id}` };
  }

  objectOf(number: number): PullRequest | undefined {
    return this.options.pullRequests.get(this.refOf(number));
  }

  /** Returns the subscriptions of the Stacks that follow a branch. Empty until the forge has answered once. */
  followersOf(branch: string): Subscription[] {
    const { connection } = this;
    return connection
      ? [...this.subscriptions.values()].filter((one) => follows(one, branch, connection.defaultBranch))
      : [];
  }

  /** Whether a Stack follows this branch, or may do so because the default branch is not known. */
  mayFollow(branch: string): boolean {
    return [...this.subscriptions.values()].some((one) =>
      follows(one, branch, this.connection?.defaultBranch ?? branch),
    );
  }

  /** Polls at once if another namespace has seen a commit that this one has not. Each commit causes one poll at most. */
  catchUpWith({ number, head }: ForgePullRequest): void {
    const own = this.answers.get(number);
    if ((own?.state === 'open' && own.head === head) || this.caughtUpWith.has(head)) return;
    this.caughtUpWith.add(head);
    this.refresh();
  }

  /** Asks for a poll that starts after this call, even if another poll is running. */
  refresh(): void {
    this.isWanted = true;
    if (!this.polling) this.schedule(0);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    clearTimeout(this.timer);
    await this.polling;
    await this.merges.clear();
  }

  private objects(): PullRequest[] {
    return this.options.pullRequests
      .group(this.settings.namespace)
      .filter(({ metadata }) => metadata.labels?.[REPOSITORY_LABEL] === this.id);
  }

  private schedule(ms: number): void {
    clearTimeout(this.timer);
    if (this.stopping.signal.aborted) return;
    this.timer = setTimeout(() => void (this.polling = this.poll()), Math.max(ms, this.notBefore - Date.now()));
  }

  private async poll(): Promise<void> {
    if (!this.isWanted) this.caughtUpWith.clear();
    this.isWanted = false;
    this.notBefore = Date.now() + MIN_GAP_MS;
    try {
      this.answers = await this.readPullRequests();
      [this.failure, this.failures] = [undefined, 0];
    } catch (error) {
      this.failure =
        error instanceof FailureError ? error.failure : failure('ForgeUnreachable', { message: messageOf(error) });
      this.failures++;
      if (error instanceof ForgeError) this.notBefore = error.retryAt ?? this.notBefore;
    }
    this.polling = undefined;
    if (this.stopping.signal.aborted) return;
    this.polls++;
    this.onPolled();
    this.schedule(this.delayOfNextPoll());
  }

  private delayOfNextPoll(): number {
    if (this.isWanted) return 0;
    const maxMs = [...this.subscriptions.values()].reduce(
      (least, { spec }) => Math.min(least, durationMs(spec.previews.interval)),
      durationMs('500h'),
    );
    return this.failures > 0 ? backoffMs({ initialMs: RETRY_INITIAL_MS, maxMs }, this.failures) : maxMs;
  }

  private async readPullRequests(): Promise<Map<number, ForgeAnswer>> {
    const { forge } = await this.connector.connect(this.stopping.signal);
    const answers = new Map<number, ForgeAnswer>((await forge.openPullRequests()).map((open) => [open.number, open]));
    // Absence from the list does not say whether a pull request was merged or closed, or only moved between pages.
    for (const { number } of this.objects().map(({ spec }) => spec)) {
      if (answers.has(number)) continue;
      const known = this.answers.get(number);
      const answer = known?.state === 'merged' ? known : await this.readEnded(forge, number);
      if (answer) answers.set(number, answer);
    }
    return answers;
  }

  /** Returns undefined if the pull request cannot be read this time, which must not hold up the others. */
  private async readEnded(forge: Forge, number: number): Promise<ForgeAnswer | undefined> {
    const failures = (this.failedReads.get(number) ?? 0) + 1;
    this.failedReads.delete(number);
    try {
      return (await forge.pullRequest(number)) ?? { state: 'deleted' };
    } catch (error) {
      if (!(error instanceof ForgeError) || error.retryAt !== undefined) throw error;
      this.options.logger.warn(
        { err: error, repository: this.settings.repository, number },
        'could not read a pull request',
      );
      if (failures >= MAX_FAILED_READS) return { state: 'deleted' };
      this.failedReads.set(number, failures);
      return undefined;
    }
  }
}
