import { setMaxListeners } from 'node:events';
import { RUNNER_POOLS, RUNS, stackOf, STACKS } from '@terrapulse/api';
import type { Ref, Resource, ResourceType, Run, Stack } from '@terrapulse/api';
import type { RunnerHeartbeat, Store } from '@terrapulse/platform';
import { ChangeFeed, runsTopicOf, topicOf } from '../changes/change-feed';
import { activeRuns } from './active-runs';
import { KindWatch, type KindWatchOptions } from './kind-watch';
import { ReadQueue } from './read-queue';
import { SharedReads } from './shared-reads';
import { StackRows } from './stack-rows';

/** What the dashboard reads under its own identity, once for all people and pages. */
export interface Watched {
  /**
   * The dashboard lists and watches Stacks, Runs, RunnerPools, PullRequests, StackSets, Policies and Notifiers in this
   * store. To watch several namespaces, give a store whose client is limited to them, and the scopes `[undefined]`.
   */
  store: Pick<Store, 'watch'>;
  /**
   * The namespaces to try to watch, in order of preference. An undefined entry means all of the store's namespaces. The
   * dashboard's lists use the first entry that the store has permission to watch.
   */
  scopes: (string | undefined)[];
  /**
   * Returns the runners' latest heartbeats, or undefined if the control plane cannot be asked. A person sees those of
   * the namespaces in which they may list Runs.
   *
   * On Kubernetes, the result covers only the runners listed in `known` and the runners of RunnerPools. The control
   * plane publishes each heartbeat under a hash of the runner's name, so a heartbeat can be looked up only by name.
   */
  heartbeats(known: Ref[]): Promise<RunnerHeartbeat[] | undefined>;
}

/**
 * The one cache of objects that all people and pages share. It knows nothing of permissions, so request handlers never
 * get it. They get a `Reader`.
 */
export class SharedCache {
  readonly stackRows = new StackRows();
  readonly feed = new ChangeFeed();
  readonly reads = new SharedReads(this.feed);
  readonly readQueue = new ReadQueue();
  readonly watched: Watched;
  readonly signal: AbortSignal;
  private readonly watches = new Map<string, KindWatch<Resource>>();

  constructor(watched: Watched, signal: AbortSignal) {
    this.watched = watched;
    this.signal = signal;
    setMaxListeners(0, signal);
  }

  async fill(): Promise<void> {
    await Promise.all([this.watchOf(STACKS).open(), this.watchOf(RUNS).open(), this.watchOf(RUNNER_POOLS).open()]);
  }

  /**
   * Returns the watch of a kind in the dashboard's scope. With `namespace`, returns a watch of only that namespace,
   * which is for the pages of objects outside the scope.
   */
  watchOf<T extends Resource>(type: ResourceType<T>, namespace?: string): KindWatch<T> {
    const key = `${type.plural}/${namespace ?? ''}`;
    const watch = this.watches.get(key) ?? this.newWatch(type, namespace);
    this.watches.set(key, watch);
    return watch as unknown as KindWatch<T>;
  }

  /** Returns the Runs that are under way, from every open watch. */
  runs(): Run[] {
    const watches = [...this.watches].filter(([key]) => key.startsWith(`${RUNS.plural}/`));
    return watches.flatMap(([, { opened }]) => (opened?.cache.all() ?? []) as Run[]);
  }

  failingWatch(): KindWatch<Resource>['failure'] {
    return [...this.watches.values()].find((watch) => watch.failure)?.failure;
  }

  private newWatch(type: ResourceType, namespace: string | undefined): KindWatch<Resource> {
    const { store, scopes } = this.watched;
    const common = { signal: this.signal, scopes: namespace === undefined ? scopes : [namespace] };
    if (type === RUNS) return this.newWatchOfRuns(common) as unknown as KindWatch<Resource>;
    return new KindWatch({
      ...common,
      store,
      type,
      onChange: ({ object, deleted }, isInitial) => {
        if (type === STACKS && namespace === undefined) this.stackRows.record(object as Stack, deleted);
        if (!isInitial) this.publish(type, object.metadata);
      },
    });
  }

  private newWatchOfRuns(common: Pick<KindWatchOptions<Run>, 'signal' | 'scopes'>): KindWatch<Run> {
    const onEndedChange = (run: Ref, stack: Ref = { namespace: run.namespace, name: '' }): void => {
      const topic = runsTopicOf(stack);
      // The topic without a Stack's name stands for every Stack of the namespace.
      if (stack.name === '') this.reads.forgetAll(topic);
      else this.reads.forget(topic);
      this.publish(RUNS, run, topic);
    };
    return new KindWatch({
      ...common,
      ...activeRuns(this.watched.store, { onChange: onEndedChange, onGap: () => this.reads.forgetAll(RUNS.plural) }),
      onChange: ({ object }, isInitial) => {
        if (!isInitial) this.publish(RUNS, object.metadata, runsTopicOf(stackOf(object)));
      },
    });
  }

  private publish(type: ResourceType, { namespace, name }: Ref, ...moreTopics: string[]): void {
    const topic = topicOf(type, { namespace, name });
    this.reads.forget(topic);
    this.feed.publish({ topics: [topic, type.plural, ...moreTopics], about: { type, namespace, name } });
  }
}
