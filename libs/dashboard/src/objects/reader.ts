import { keyOf, RUNS, STACKS, type Ref, type Resource, type ResourceType, type Run } from '@terrapulse/api';
import { isStoreError, StoreError, type RunnerHeartbeat } from '@terrapulse/platform';
import { listRuns } from '@terrapulse/storage';
import { keyOfAccess, type Access, type Caller } from '../caller';
import { runsTopicOf, topicOf } from '../changes/change-feed';
import { ProblemError, problemOf } from '../problem';
import type { Problem, StackChanges } from '../views';
import type { OpenWatch } from './kind-watch';
import type { Permissions } from './permissions';
import { runnerOf } from './rows';
import type { SharedCache } from './shared-cache';
import type { SharedRead } from './shared-reads';

/** How often heartbeats are read, and also any object that the dashboard is not allowed to watch. */
const FOLLOW_MS = 2000;

export interface Listed<T> {
  objects: T[];
  /** The namespace that is watched, or undefined if all namespaces are. */
  namespace: string | undefined;
}

/**
 * One request's view of the shared cache. It returns only what the person may read from the API server, and notes the
 * topics of what it has read, so that the page knows when to ask again.
 */
export class Reader {
  readonly caller: Caller;
  readonly topics = new Set<string>();
  private readonly cache: SharedCache;
  private readonly permissions: Permissions;

  constructor(cache: SharedCache, caller: Caller, permissions: Permissions) {
    this.cache = cache;
    this.caller = caller;
    this.permissions = permissions;
  }

  may(access: Access): Promise<boolean> {
    return this.permissions.may(access);
  }

  /** Returns an object, or undefined if it does not exist. Throws if the person may not read it. */
  async get<T extends Resource>(type: ResourceType<T>, { namespace, name }: Ref): Promise<T | undefined> {
    const ref = { namespace, name };
    if (!(await this.may({ verb: 'list', type, namespace }))) await this.require({ verb: 'get', type, ...ref });
    const key = topicOf(type, ref);
    this.topics.add(key);
    const watch = await this.watchCovering(type, namespace);
    // The cache lacks ended Runs, and may lack an object that was created a moment ago.
    return (
      watch?.cache.get(ref) ??
      this.share({
        key,
        read: () => this.caller.store.get(type, ref),
        follow: watch ? undefined : { everyMs: FOLLOW_MS, change: { topics: [key], about: { type, ...ref } } },
      })
    );
  }

  /**
   * Returns the objects that the person may list. If the dashboard's scope lacks the namespace `covering`, and the
   * person may list there, returns the objects of that namespace instead. Ended Runs are left out.
   */
  async list<T extends Resource>(type: ResourceType<T>, covering?: string): Promise<Listed<T>> {
    this.topics.add(type.plural);
    const mayList = covering !== undefined && (await this.may({ verb: 'list', type, namespace: covering }));
    const watch = mayList ? await this.watchCovering(type, covering) : undefined;
    const { cache, namespace } = watch ?? (await this.open(type));
    return { objects: await this.listable(type, cache.all(), ({ metadata }) => metadata), namespace };
  }

  /** Returns the Runs of a Stack that are in the store. Throws if the person may not list them. */
  async runsOf({ namespace, name }: Ref): Promise<Run[]> {
    const stack = { namespace, name };
    await this.require({ verb: 'list', type: RUNS, namespace });
    const key = runsTopicOf(stack);
    this.topics.add(key).add(runsTopicOf({ namespace, name: '' }));
    const watch = await this.watchCovering(RUNS, namespace);
    const listed = await this.share({
      key,
      read: () => listRuns(this.caller.store, stack),
      follow: watch ? undefined : { everyMs: FOLLOW_MS, change: { topics: [key], about: { type: RUNS, ...stack } } },
    });
    const active = watch?.cache.group(keyOf(stack)) ?? [];
    return [...new Map([...listed, ...active].map((run) => [run.metadata.name, run])).values()];
  }

  async stackChanges(cursor: string): Promise<StackChanges> {
    this.topics.add(STACKS.plural);
    const { namespace } = await this.open(STACKS);
    const { stackRows } = this.cache;
    const allowed = await this.permissions.namespacesFor({ verb: 'list', type: STACKS }, stackRows.namespaces());
    return { ...stackRows.changesSince(cursor, [...allowed]), namespace };
  }

  /** Returns the heartbeats of the namespaces in which the person may list Runs, or undefined if there is no answer. */
  async heartbeats(): Promise<RunnerHeartbeat[] | undefined> {
    const { at, all } = await this.share({
      key: 'heartbeats',
      read: async () => {
        const all = await this.cache.watched.heartbeats(this.cache.runs().flatMap((run) => runnerOf(run) ?? []));
        return { all, at: all?.length ? Date.now() : 0 };
      },
      follow: { everyMs: FOLLOW_MS, change: { topics: ['heartbeats'] } },
    });
    const allowed = all && (await this.listable(RUNS, all, ({ runner }) => runner));
    return allowed?.map((heartbeat) => ({ ...heartbeat, silentMs: heartbeat.silentMs + Date.now() - at }));
  }

  /**
   * Shares a read among all people who have the permission `needs`, which must cover everything that the read does.
   * Throws if this person lacks it. The permission is part of the key, so that no key, even one made from forged data,
   * can name a result that was read under another permission.
   */
  async shared<T>(needs: Access, request: SharedRead<T>): Promise<T> {
    await this.require(needs);
    return this.share({
      ...request,
      key: `${keyOfAccess(needs)} ${request.key}`,
      read: () => this.cache.readQueue.run(needs.namespace ?? '', request.read),
    });
  }

  /** Shares a read among only this person's pages. This is for a result that depends on who reads it. */
  personal<T>(request: Omit<SharedRead<T>, 'follow'>): Promise<T> {
    return this.share({ ...request, key: `${this.permissions.id} ${request.key}` });
  }

  /** Returns a recent error of a watch, which means that pages may be out of date. */
  async watchProblem(): Promise<Problem | undefined> {
    const failing = this.cache.failingWatch();
    return failing && problemOf(await this.censored(failing.type, failing.error));
  }

  private share<T>(request: SharedRead<T>): Promise<T> {
    if (request.follow) this.topics.add(request.follow.change.topics[0]);
    return this.cache.reads.get(this.caller, request);
  }

  private async require(access: Access): Promise<void> {
    if (await this.may(access)) return;
    const { verb, type, namespace = '' } = access;
    throw new ProblemError('forbidden', `You have no permission to ${verb} ${type.plural} in namespace ${namespace}.`);
  }

  private async listable<T>(type: ResourceType, items: T[], refOf: (item: T) => Ref): Promise<T[]> {
    const namespaces = items.map((item) => refOf(item).namespace);
    const allowed = await this.permissions.namespacesFor({ verb: 'list', type }, namespaces);
    return items.filter((item) => allowed.has(refOf(item).namespace));
  }

  /** Returns a watch that covers the namespace, or undefined if the API server refuses one. */
  private async watchCovering<T extends Resource>(
    type: ResourceType<T>,
    namespace: string,
  ): Promise<OpenWatch<T> | undefined> {
    const unlessForbidden = (error: unknown): undefined => {
      if (!isStoreError(error, 'Forbidden')) throw error;
      return undefined;
    };
    const main = await this.open(type).catch(unlessForbidden);
    if (main && (main.namespace ?? namespace) === namespace) return main;
    return this.open(type, namespace).catch(unlessForbidden);
  }

  private async open<T extends Resource>(type: ResourceType<T>, namespace?: string): Promise<OpenWatch<T>> {
    try {
      return await this.cache.watchOf(type, namespace).open();
    } catch (error) {
      throw await this.censored(type, error);
    }
  }

  /** A watch's error can name any namespace, so only a person who may list the kind everywhere gets its message. */
  private async censored(type: ResourceType, error: unknown): Promise<unknown> {
    const isOwn = this.cache.watched.store === this.caller.store;
    if (isOwn || (await this.may({ verb: 'list', type }))) return error;
    const code = error instanceof StoreError ? error.code : 'Unavailable';
    return new StoreError(code, `The dashboard cannot watch ${type.plural} (${code}).`);
  }
}
