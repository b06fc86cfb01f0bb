import { RUNS, STACKS, type Ref, type Resource, type ResourceType } from '@terrapulse/api';
import { StoreError, type RunnerHeartbeat } from '@terrapulse/platform';
import type { Access, Caller } from '../caller';
import { problemOf } from '../problem';
import type { Problem, StackChanges } from '../views';
import type { KindWatch, OpenWatch } from './kind-watch';
import type { Permissions } from './permissions';
import { runnerOf } from './rows';
import type { SharedCache } from './shared-cache';

export interface Listed<T> {
  objects: T[];
  /** The namespace that is watched, or undefined if all namespaces are. */
  namespace: string | undefined;
  watchError: Problem | undefined;
}

/** One person's view of the shared cache. It returns only what that person may read from the API server. */
export class Reader {
  readonly caller: Caller;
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

  get<T extends Resource>(type: ResourceType<T>, ref: Ref): Promise<T | undefined> {
    return this.caller.store.get(type, ref);
  }

  /**
   * Returns the objects that the person may list. If the dashboard's scope lacks the namespace `covering`, returns the
   * objects of that namespace instead.
   */
  async list<T extends Resource>(type: ResourceType<T>, covering?: string): Promise<Listed<T>> {
    const { cache, namespace, watchError } = await this.open(type, covering);
    const all = cache.all();
    const allowed = await this.permissions.listable(type, all.map(namespaceOf));
    return { objects: all.filter((object) => allowed.has(namespaceOf(object))), namespace, watchError };
  }

  async stackChanges(cursor: string): Promise<StackChanges> {
    const { namespace, watchError } = await this.open(STACKS);
    const { stackRows } = this.cache;
    const allowed = await this.permissions.listable(STACKS, stackRows.namespaces());
    return { ...stackRows.changesSince(cursor, [...allowed]), namespace, watchError };
  }

  async heartbeats(): Promise<RunnerHeartbeat[] | undefined> {
    const { objects } = await this.list(RUNS);
    const all = await this.cache.watched.heartbeats(objects.flatMap((run) => runnerOf(run) ?? []));
    const allowed = await this.permissions.listable(RUNS, all?.map(({ runner }) => runner.namespace) ?? []);
    return all?.filter(({ runner }) => allowed.has(runner.namespace));
  }

  private async open<T extends Resource>(
    type: ResourceType<T>,
    covering?: string,
  ): Promise<OpenWatch<T> & Pick<Listed<T>, 'watchError'>> {
    const main = await this.openWatch(type, this.cache.watchOf(type));
    if (covering === undefined || (main.namespace ?? covering) === covering) return main;
    return this.openWatch(type, this.cache.watchOf(type, covering));
  }

  private async openWatch<T extends Resource>(
    type: ResourceType<T>,
    watch: KindWatch<T>,
  ): Promise<OpenWatch<T> & Pick<Listed<T>, 'watchError'>> {
    const opened = await watch.open().catch(async (error: unknown) => {
      throw await this.censored(type, error);
    });
    const { error } = watch;
    return { ...opened, watchError: error === undefined ? undefined : problemOf(await this.censored(type, error)) };
  }

  /** A watch's error can name any namespace, so only a person who may list the kind everywhere gets its message. */
  private async censored(type: ResourceType, error: unknown): Promise<unknown> {
    const { store } = this.cache.watched;
    if (store === this.caller.store || (await this.may({ verb: 'list', type }))) return error;
    const code = error instanceof StoreError ? error.code : 'Unavailable';
    return new StoreError(code, `The dashboard cannot watch ${type.plural} (${code}).`);
  }
}

const namespaceOf = ({ metadata }: Resource): string => metadata.namespace;
