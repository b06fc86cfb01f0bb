import { randomUUID } from 'node:crypto';
import { keyOf, RUNNER_POOLS, RUNS, stackOf, STACKS, type Run, type RunnerPool, type Stack } from '@terrapulse/api';
import { Cache } from '@terrapulse/controller';
import { isStoreError, type Store } from '@terrapulse/platform';
import type { Caller } from '../caller';
import { problemOf } from '../problem';
import { PullRequestWatch } from '../pull-requests/watch';
import type { Problem, StackChanges, StackRow } from '../views';
import { stackRow } from './rows';

/** How long a watch error is shown. A watch that is still failing reports a new error within this time. */
const SHOW_ERROR_MS = 8000;
const MAX_DELETED_ENTRIES = 10_000;

/**
 * Caches the Stacks, Runs, RunnerPools and PullRequests of one namespace or of all namespaces. Also tells a page which
 * Stacks have changed since the page's last poll.
 */
export class WatchCache {
  readonly namespace: string | undefined;
  readonly runs: Cache<Run>;
  readonly pools: Cache<RunnerPool>;
  readonly pullRequests: PullRequestWatch;
  private readonly stacks: Cache<Stack>;
  /**
   * Each Stack's row in the dashboard's list, and the value of `version` when that row last changed. A deleted Stack's
   * entry has no row.
   */
  private readonly rows = new Map<string, { version: number; row?: StackRow }>();
  /**
   * The first part of the cursor, `<historyId>:<version>`, with which a page asks for the changes since its last poll.
   * The id is replaced whenever the entries of deleted Stacks are purged from `rows`. A page with an older cursor could
   * miss those deletions, and the new id makes that page reload the full list.
   */
  private historyId = randomUUID();
  private version = 0;
  private deletions = 0;
  private lastError: { at: number; problem: Problem } | undefined;

  private constructor(
    store: Store,
    namespace: string | undefined,
    signal: AbortSignal,
    onError: (error: unknown) => void,
  ) {
    const common = {
      store,
      namespace,
      onError: (error: unknown): void => {
        this.lastError = { at: Date.now(), problem: problemOf(error) };
        onError(error);
      },
    };
    this.namespace = namespace;
    this.stacks = new Cache({ ...common, type: STACKS });
    this.runs = new Cache({ ...common, type: RUNS, groupBy: (run: Run) => keyOf(stackOf(run)) });
    this.pools = new Cache({ ...common, type: RUNNER_POOLS });
    this.pullRequests = new PullRequestWatch({ ...common, signal });
    this.stacks.onChange(({ object, deleted }) => this.recordChange(object, deleted));
  }

  /**
   * Tries each namespace in the list in turn, and opens a cache of the first one that the user may watch. An undefined
   * entry means all namespaces. Any error other than Forbidden is thrown. The cache keeps watching until `signal`
   * aborts.
   */
  static async open(
    store: Store,
    [namespace, ...others]: (string | undefined)[],
    signal: AbortSignal,
  ): Promise<WatchCache> {
    const attempt = new AbortController();
    const stop = (): void => attempt.abort();
    signal.addEventListener('abort', stop, { once: true });
    try {
      return await new Promise<WatchCache>((resolve, reject) => {
        const cache = new WatchCache(store, namespace, attempt.signal, reject);
        const started = [cache.stacks, cache.runs, cache.pools].map((cache) => cache.start(attempt.signal));
        Promise.all(started).then(() => resolve(cache), reject);
      });
    } catch (error) {
      stop();
      signal.removeEventListener('abort', stop);
      if (others.length > 0 && isStoreError(error, 'Forbidden')) return WatchCache.open(store, others, signal);
      throw error;
    }
  }

  get watchError(): Problem | undefined {
    return this.lastError && Date.now() - this.lastError.at < SHOW_ERROR_MS ? this.lastError.problem : undefined;
  }

  covers(namespace: string): boolean {
    return (this.namespace ?? namespace) === namespace;
  }

  /** Returns the changes since the response that gave out `cursor`, or every Stack if the cursor is not valid. */
  changesSince(cursor: string): StackChanges {
    const [historyId, version] = cursor.split(':');
    const isFullList = historyId !== this.historyId;
    const changed = [...this.rows].filter(([, entry]) => isFullList || entry.version > Number(version));
    return {
      cursor: `${this.historyId}:${this.version}`,
      isFullList,
      put: changed.flatMap(([, { row }]) => row ?? []),
      gone: isFullList ? [] : changed.flatMap(([key, { row }]) => (row ? [] : key)),
      namespace: this.namespace,
      watchError: this.watchError,
    };
  }

  private recordChange(stack: Stack, deleted: boolean): void {
    this.rows.set(keyOf(stack.metadata), { version: ++this.version, row: deleted ? undefined : stackRow(stack) });
    if (!deleted || ++this.deletions < MAX_DELETED_ENTRIES) return;
    for (const [key, { row }] of this.rows) if (!row) this.rows.delete(key);
    [this.historyId, this.deletions] = [randomUUID(), 0];
  }
}

/** Opens a Caller's WatchCache when a page first needs it, so that a dashboard that nobody visits watches nothing. */
export class LazyWatchCache {
  /** The cache, if an earlier request has opened it. */
  ifOpen: WatchCache | undefined;
  private readonly caller: Caller;
  private readonly signal: AbortSignal;
  private opening: Promise<WatchCache> | undefined;

  constructor(caller: Caller, signal: AbortSignal) {
    this.caller = caller;
    this.signal = signal;
  }

  /** Returns the cache, and opens it if necessary. After a failure, the next call tries again. */
  open(): Promise<WatchCache> {
    return (this.opening ??= WatchCache.open(this.caller.store, this.caller.scopes, this.signal).then(
      (cache) => (this.ifOpen = cache),
      (error: unknown) => {
        this.opening = undefined;
        throw error;
      },
    ));
  }
}
