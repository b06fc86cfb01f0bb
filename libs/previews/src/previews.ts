import {
  canonicalJson,
  isFinal,
  keyOf,
  parseStackSpec,
  PULL_REQUESTS,
  refOf,
  REPOSITORY_LABEL,
  type PullRequest,
  type Run,
  type Stack,
  type StackStatus,
} from '@terrapulse/api';
import { pause, WorkQueue, type Change, type Reconcile } from '@terrapulse/controller';
import { FailureError, type Failure } from '@terrapulse/failures';
import { repositoryOf } from '@terrapulse/inputs';
import type { PreviewsOptions } from './options';
import { Reports } from './report/reports';
import { FollowedRepository } from './repository/followed';
import { repositoryIdOf, subscribe, type Subscription } from './repository/subscription';
import { Sweeper } from './sweeper';

export type { PreviewsOptions };

/** How often a Stack's Flux source is read again, to notice that it follows another repository or branch. */
const FLUX_INTERVAL_MS = 60_000;
const START_RETRY_MS = 5000;

/**
 * Previews pull requests. This class keeps one FollowedRepository for each repository that Stacks have previews for,
 * and passes each change in the store on to the pull requests that it concerns.
 */
export class Previews {
  private readonly options: PreviewsOptions;
  /** By `namespace/id`. */
  private readonly repositories = new Map<string, FollowedRepository>();
  /** By the key of each Stack with previews: its repository, or why it has none. */
  private readonly ofStack = new Map<string, FollowedRepository | Failure>();
  /** By the key of a Stack: the keys of the PullRequests that list it. */
  private readonly listedIn = new Map<string, Set<string>>();
  private readonly reports: Reports;
  private readonly sweeper: Sweeper;
  private readonly queues: Record<'stacks' | 'orphans', WorkQueue>;
  private readonly stopping = new AbortController();
  private starting: Promise<void> | undefined;
  private hasStarted = false;

  constructor(options: PreviewsOptions) {
    const { stacks, runs, pullRequests, logger, telemetry } = options;
    const queueing = { name: 'subscription', concurrency: 4, logger, telemetry } as const;
    this.options = options;
    this.sweeper = new Sweeper(options);
    this.queues = {
      stacks: new WorkQueue({ ...queueing, reconcile: this.resubscribe }),
      orphans: new WorkQueue({ ...queueing, reconcile: this.deleteIfOrphaned }),
    };
    this.reports = new Reports({
      ...options,
      repositories: () => [...this.repositories.values()].map(({ repository }) => repository),
      onReported: ({ settings: { namespace }, id: name }, number) => {
        const followed = this.repositories.get(keyOf({ namespace, name }));
        followed?.wake(number);
        followed?.updateStacks();
      },
    });
    stacks.onChange((change) => this.onStackChange(change));
    runs.onChange((change) => this.onRunChange(change));
    pullRequests.onChange((change) => this.onPullRequestChange(change));
  }

  /** Call this once the caches are filled. Nothing waits for the start, which is retried until `signal` aborts. */
  start(signal: AbortSignal): void {
    const { stacks, logger } = this.options;
    const stopping = AbortSignal.any([signal, this.stopping.signal]);
    const attempt = async (): Promise<void> => {
      // Subscribe every Stack first, or a pull request could be reported as affecting only the Stacks seen so far.
      for (const { metadata, spec } of stacks.all())
        if (spec.previews) await this.resubscribe(keyOf(metadata), undefined);
      await this.sweeper.start();
      this.hasStarted = !stopping.aborted;
      if (this.hasStarted)
        for (const part of [...this.repositories.values(), ...Object.values(this.queues)]) part.start();
    };
    this.starting = (async () => {
      while (!this.hasStarted && !stopping.aborted) {
        await attempt().catch((err: unknown) => {
          logger.warn({ err }, 'could not start previews');
          return pause(START_RETRY_MS, stopping);
        });
      }
    })();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.starting;
    this.hasStarted = false;
    await Promise.all(Object.values(this.queues).map((queue) => queue.stop()));
    await Promise.all([this.reports, this.sweeper, ...this.repositories.values()].map((part) => part.stop()));
  }

  /** Polls the repositories that have one of these URLs at once. */
  refresh(urls: string[]): void {
    const wanted = urls.map(repositoryOf).filter(Boolean);
    for (const { repository } of this.repositories.values()) {
      const known = [
        repository.connection?.cloneUrl ?? '',
        ...new Set([...repository.subscriptions.values()].map(({ git }) => git.url)),
      ];
      if (this.hasStarted && known.some((url) => wanted.includes(repositoryOf(url)))) repository.refresh();
    }
  }

  /** Returns the value for a Stack's `status.previews`. Until the forge has answered, the stored value stays. */
  statusOf({ metadata, spec, status }: Stack): StackStatus['previews'] {
    const found = this.ofStack.get(keyOf(metadata));
    if (!spec.previews) return undefined;
    if (found && !(found instanceof FollowedRepository)) return { failure: found };
    if (!found?.repository.polls) return status?.previews;
    const { settings, id, account } = found.repository;
    return { repository: settings.repository, id, account, failure: found.failure };
  }

  private readonly resubscribe: Reconcile = async (key) => {
    const stack = this.options.stacks.get(refOf(key));
    const { name } = refOf(key);
    const found = stack && (await this.subscriptionOf(stack));
    const entry = this.ofStack.get(key);
    const before = entry instanceof FollowedRepository ? entry : undefined;
    const known = before?.repository.subscriptions.get(name);
    const isEdited =
      known?.stack.metadata.uid !== stack?.metadata.uid ||
      known?.stack.metadata.generation !== stack?.metadata.generation;
    const result = {
      revisitAt: stack?.spec.previews && stack.spec.source.flux ? Date.now() + FLUX_INTERVAL_MS : undefined,
    };
    // If only the Flux source has gone, keep following the repository, so that the Stack does not drop out of the check.
    if (!isEdited && found && ('reason' in found || canonicalJson(found.git) === canonicalJson(known?.git)))
      return result;

    let after: FollowedRepository | undefined;
    if (!found) this.ofStack.delete(key);
    else if ('reason' in found) this.ofStack.set(key, found);
    else {
      after = this.repositoryFor(found);
      after.repository.subscriptions.set(name, found);
      this.ofStack.set(key, after);
    }
    if (this.hasStarted) after?.start();
    if (before && before !== after) await this.unsubscribe(before, name);
    if (stack) this.options.wakeStack(stack.metadata);
    return result;
  };

  private async subscriptionOf(stack: Stack): Promise<Subscription | Failure | undefined> {
    const parsed = parseStackSpec(stack.spec);
    if (!parsed.valid || !parsed.value.previews || stack.metadata.deletionTimestamp) return undefined;
    return subscribe(stack, { ...parsed.value, previews: parsed.value.previews }, this.options).catch(
      (error: unknown) => {
        if (error instanceof FailureError) return error.failure;
        throw error;
      },
    );
  }

  private repositoryFor({ settings }: Subscription): FollowedRepository {
    const key = keyOf({ namespace: settings.namespace, name: repositoryIdOf(settings) });
    const followed = this.repositories.get(key) ?? new FollowedRepository(settings, this.reports, this.options);
    this.repositories.set(key, followed);
    return followed;
  }

  private async unsubscribe(followed: FollowedRepository, stackName: string): Promise<void> {
    const { subscriptions, settings, id } = followed.repository;
    subscriptions.delete(stackName);
    if (subscriptions.size > 0) {
      followed.wakeAll();
      return;
    }
    this.repositories.delete(keyOf({ namespace: settings.namespace, name: id }));
    await Promise.all([followed.stop(), this.reports.prune()]);
    for (const { metadata } of this.options.pullRequests.group(settings.namespace))
      this.queues.orphans.add(keyOf(metadata));
  }

  /** Deletes a PullRequest if no Stack has previews for its repository any more. */
  private readonly deleteIfOrphaned: Reconcile = async (key) => {
    const object = this.options.pullRequests.get(refOf(key));
    if (object && !this.repositoryOfObject(object)) await this.options.store.delete(PULL_REQUESTS, object.metadata);
    return {};
  };

  private repositoryOfObject({ metadata: { namespace, labels } }: PullRequest): FollowedRepository | undefined {
    return this.repositories.get(keyOf({ namespace, name: labels?.[REPOSITORY_LABEL] ?? '' }));
  }

  private wakePullRequest(key: string): void {
    const object = this.options.pullRequests.get(refOf(key));
    if (object) this.repositoryOfObject(object)?.wake(object.spec.number);
  }

  private onStackChange({ object, previous, deleted }: Change<Stack>): void {
    const key = keyOf(object.metadata);
    const versionOf = (stack?: Stack): string =>
      `${stack?.metadata.generation ?? 0} ${stack?.metadata.deletionTimestamp ?? ''}`;
    const isEdited = deleted || versionOf(object) !== versionOf(previous);
    if (isEdited && (object.spec.previews ?? previous?.spec.previews)) this.queues.stacks.add(key);
    const listedIn = this.listedIn.get(key) ?? [];
    for (const pullRequest of listedIn) this.wakePullRequest(pullRequest);
    // A new revision may be the merge of a pull request, whose review the Stack's plan is about to need.
    const followed = this.ofStack.get(key);
    const isNewRevision = object.status?.lastRun?.revision !== previous?.status?.lastRun?.revision;
    const isAwaitingMerge = [...listedIn].some((one) => !this.options.pullRequests.get(refOf(one))?.status?.merge);
    if (this.hasStarted && isNewRevision && isAwaitingMerge && followed instanceof FollowedRepository)
      followed.repository.refresh();
  }

  private onRunChange({ object: { spec, status }, previous, deleted }: Change<Run>): void {
    const isNews = deleted || isFinal(status?.phase) || status?.failure?.message !== previous?.status?.failure?.message;
    if (spec.preview && isNews) this.wakePullRequest(keyOf(spec.preview));
  }

  private onPullRequestChange({ object, previous, deleted }: Change<PullRequest>): void {
    const key = keyOf(object.metadata);
    for (const stack of (previous?.status?.stacks ?? []).map(keyOf))
      if (this.listedIn.get(stack)?.delete(key) && this.listedIn.get(stack)?.size === 0) this.listedIn.delete(stack);
    for (const stack of deleted ? [] : (object.status?.stacks ?? []).map(keyOf))
      this.listedIn.set(stack, (this.listedIn.get(stack) ?? new Set<string>()).add(key));
    const followed = this.repositoryOfObject(object);
    if (deleted || !previous) followed?.wake(object.spec.number);
    if (followed) this.reports.wake(followed.repository, object.spec.number);
    else this.queues.orphans.add(key);
  }
}
