import { keyOf, refOf, type Ref } from '@terrapulse/api';
import { CONFIG_MAPS, readReference, SECRETS, type ReferenceKind, type Store } from '@terrapulse/platform';

/**
 * Reads the data of a Secret or ConfigMap in the Stack's namespace. Resolves to undefined if the object does not exist.
 */
export type ReadReference = (kind: ReferenceKind, name: string) => Promise<Map<string, Buffer> | undefined>;

export interface ReferenceTrackerOptions {
  store: Store;
  onChange: (stack: Ref) => void;
  onWatchError: (error: unknown) => void;
}

/**
 * Reads the Secrets and ConfigMaps that Stacks refer to. When one of these objects changes, calls `onChange` for each
 * Stack that refers to it. Only the objects' metadata is watched.
 */
export class ReferenceTracker {
  private readonly options: ReferenceTrackerOptions;
  private readonly usedBy = new Map<string, Set<string>>();
  private readonly uses = new Map<string, string[]>();
  private readonly watches = new Map<ReferenceKind, Promise<void>>();
  private readonly stopping = new AbortController();

  constructor(options: ReferenceTrackerOptions) {
    this.options = options;
  }

  /**
   * Returns a function that reads Secrets and ConfigMaps for the Stack, and records that the Stack refers to each
   * object read. The Stack's earlier references are forgotten.
   */
  readerFor(stack: Ref): ReadReference {
    const used = new Map<string, ReturnType<ReadReference>>();
    this.forget(stack);
    return (kind, name) => {
      const ref = { namespace: stack.namespace, name };
      const key = `${kind} ${keyOf(ref)}`;
      const reading = used.get(key) ?? readReference(this.options.store, kind, ref);
      this.track(stack, kind, key, [...used.set(key, reading).keys()]);
      return reading;
    };
  }

  /** Records that `user` refers to this one object of its namespace, without reading the object. */
  follow(user: Ref, kind: ReferenceKind, name: string): void {
    this.forget(user);
    this.track(user, kind, `${kind} ${keyOf({ namespace: user.namespace, name })}`);
  }

  forget(stack: Ref): void {
    for (const key of this.uses.get(keyOf(stack)) ?? []) {
      this.usedBy.get(key)?.delete(keyOf(stack));
      if (this.usedBy.get(key)?.size === 0) this.usedBy.delete(key);
    }
    this.uses.delete(keyOf(stack));
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.watches.values());
  }

  private track(user: Ref, kind: ReferenceKind, key: string, allKeys = [key]): void {
    this.uses.set(keyOf(user), allKeys);
    this.usedBy.set(key, (this.usedBy.get(key) ?? new Set<string>()).add(keyOf(user)));
    if (!this.watches.has(kind)) this.watches.set(kind, this.watch(kind));
  }

  private watch(kind: ReferenceKind): Promise<void> {
    const { store, onChange, onWatchError } = this.options;
    return store.watch(
      { ...(kind === 'Secret' ? SECRETS : CONFIG_MAPS), shape: undefined },
      {
        metadataOnly: true,
        changesOnly: true,
        signal: this.stopping.signal,
        onError: onWatchError,
        onEvent: (event) => {
          const changed =
            event.type === 'snapshot' ? undefined : event.type === 'put' ? event.object.metadata : event.ref;
          // The watch sends a `snapshot` event after an interruption. Any object may have changed meanwhile, so notify
          // all Stacks.
          const stacks = changed ? this.usedBy.get(`${kind} ${keyOf(changed)}`) : this.uses.keys();
          for (const stack of stacks ?? []) onChange(refOf(stack));
        },
      },
    );
  }
}
