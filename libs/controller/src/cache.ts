import { isDeepStrictEqual } from 'node:util';
import { keyOf, type Ref, type Resource, type ResourceType } from '@terrapulse/api';
import type { Store, WatchEvent, WatchOptions } from '@terrapulse/platform';

export interface CacheOptions<T extends Resource> extends Omit<WatchOptions<T>, 'signal' | 'onEvent'> {
  store: Pick<Store, 'watch'>;
  type: ResourceType<T>;
  /** Returns the key under which `Cache.group` finds an object. */
  groupBy?: (object: T) => string;
  /** Only objects that pass this test are cached. An object that fails the test is reported to listeners as deleted. */
  filter?: (object: T) => boolean;
}

export interface Change<T> {
  /** The object's new version. After a deletion, its last known version. */
  object: T;
  /** The version that was cached before this change, if any. */
  previous: T | undefined;
  deleted: boolean;
}

/** Whether the object is new, gone or relabelled, so that a label selector may now match other objects than before. */
export function affectsSelectors({ object, previous, deleted }: Change<Resource>): boolean {
  return deleted || !previous || !isDeepStrictEqual(object.metadata.labels, previous.metadata.labels);
}

/**
 * An in-memory copy of the objects of one kind, kept current by a watch of the Store.
 *
 * - Reads are synchronous, and may lag behind the Store. A write based on a stale object fails with `Conflict`. Before
 *   you do something irreversible because an object is missing from the cache, check the Store itself.
 * - A cached object is not replaced by an older version. The exception is a watch's snapshot (its full list of
 *   objects), because the Store may have been restored from a backup.
 * - An object that is deleted and created again (with a new uid) is reported as a deletion and then a creation.
 * - Every reader gets the same object instances, so callers must not modify them.
 */
export class Cache<T extends Resource> {
  private readonly options: CacheOptions<T>;
  private readonly objects = new Map<string, T>();
  private readonly groups = new Map<string, Map<string, T>>();
  private readonly listeners: ((change: Change<T>) => void)[] = [];

  constructor(options: CacheOptions<T>) {
    this.options = options;
  }

  /**
   * Starts the watch, which runs until `signal` aborts.
   *
   * Resolves once all existing objects are cached. Errors of the watch go to `onError` and are retried, so this waits
   * for as long as the Store is down. Rejects if `signal` aborts before the first snapshot.
   */
  start(signal: AbortSignal): Promise<void> {
    const { store, type, groupBy, filter, ...scope } = this.options;
    return new Promise((resolve, reject) => {
      const onEvent = (event: WatchEvent<T>): void => {
        this.apply(event);
        resolve();
      };
      store.watch(type, { ...scope, signal, onEvent }).then(() => {
        reject(new Error(`Stopped before ${type.plural} could be listed`));
      }, reject);
    });
  }

  /**
   * Adds a listener, which is called synchronously after each change is cached. A listener that is added before `start`
   * is also told of each existing object.
   */
  onChange(listener: (change: Change<T>) => void): void {
    this.listeners.push(listener);
  }

  /** Returns the cached object, or undefined if it does not exist, is filtered out, or has not been seen yet. */
  get(ref: Ref): T | undefined {
    return this.objects.get(keyOf(ref));
  }

  all(): T[] {
    return [...this.objects.values()];
  }

  /** Returns the cached objects for which `groupBy` returns `key`. */
  group(key: string): T[] {
    return [...(this.groups.get(key)?.values() ?? [])];
  }

  /**
   * Caches the result of the caller's own write before the watch reports it, so that the next read sees the write. Does
   * nothing unless an older version of the same object is cached, so it cannot add a new object.
   */
  recordWrite(object: T): void {
    // The watch may already have reported that the object was deleted, and a late write result must not undo that.
    if (this.get(object.metadata)?.metadata.uid === object.metadata.uid) this.put(object);
  }

  private apply(event: WatchEvent<T>): void {
    switch (event.type) {
      case 'snapshot': {
        const present = new Set(event.objects.map((object) => keyOf(object.metadata)));
        for (const [key, object] of this.objects) {
          const covered = event.namespace === undefined || event.namespace === object.metadata.namespace;
          if (covered && !present.has(key)) this.remove(object);
        }
        // Accept a snapshot's objects even if they are older than the cached versions. That happens after the Store has
        // been restored from a backup.
        for (const object of event.objects) this.putOrDrop(object, { evenIfOlder: true });
        break;
      }
      case 'put':
        this.putOrDrop(event.object);
        break;
      case 'deleted': {
        const known = this.get(event.ref);
        if (known) this.remove(event.last ?? known);
      }
    }
  }

  /**
   * Caches an object that the watch reported, or drops the object if it fails `filter`.
   *
   * `recordWrite` deliberately does not apply `filter`, because a write's result can arrive ahead of the watch. Suppose
   * that `recordWrite` dropped version 5 of an object for failing the filter. The watch could then deliver version 4,
   * which passes the filter, and the cache would accept that outdated version as a new object.
   */
  private putOrDrop(object: T, options?: { evenIfOlder: boolean }): void {
    if (this.options.filter?.(object) === false) this.remove(object);
    else this.put(object, options);
  }

  private put(object: T, { evenIfOlder = false } = {}): void {
    let previous = this.get(object.metadata);
    if (previous && previous.metadata.uid !== object.metadata.uid) {
      this.remove(previous);
      previous = undefined;
    }
    const versionsAhead = BigInt(object.metadata.resourceVersion) - BigInt(previous?.metadata.resourceVersion ?? -1);
    if (versionsAhead === 0n || (versionsAhead < 0n && !evenIfOlder)) return;
    const key = keyOf(object.metadata);
    this.objects.set(key, object);
    const group = this.options.groupBy?.(object);
    if (previous && this.options.groupBy?.(previous) !== group) this.ungroup(previous);
    if (group !== undefined) this.groups.set(group, (this.groups.get(group) ?? new Map<string, T>()).set(key, object));
    this.notify({ object, previous, deleted: false });
  }

  private remove(object: T): void {
    const previous = this.get(object.metadata);
    this.objects.delete(keyOf(object.metadata));
    if (previous) this.ungroup(previous);
    this.notify({ object, previous, deleted: true });
  }

  private ungroup(object: T): void {
    const group = this.options.groupBy?.(object);
    if (group === undefined) return;
    this.groups.get(group)?.delete(keyOf(object.metadata));
    if (this.groups.get(group)?.size === 0) this.groups.delete(group);
  }

  private notify(change: Change<T>): void {
    for (const listener of this.listeners) listener(change);
  }
}
