import { FailureError, fitName, keyOf, messageOf, stackOf, type Ref, type Run } from '@terrapulse/api';
import { Blobs, compress, decompress, LEASES, type BlobRef, type Store } from '@terrapulse/platform';
import { layoutOf } from './layout';
import { readLock, releaseLock, takeLock, type LockHolder } from './state-lock';

const GZIP = { encoding: 'gzip' };

/** Managed state: one per Stack, stored as the engines' `kubernetes` backend stores it. It outlives the Stack. */
export class States {
  private readonly store: Store;
  private readonly blobs: Blobs;

  constructor(store: Store) {
    this.store = store;
    this.blobs = new Blobs(store);
  }

  /** The engine's bytes, unchanged. Undefined only if there is no state: one that cannot be read is an error. */
  async read(stack: Ref): Promise<Buffer | undefined> {
    const ref = stateBlob(stack);
    const stored = await this.blobs.get(ref);
    try {
      return stored && (await decompress(stored));
    } catch (cause) {
      throw new Error(`The state in Secret ${keyOf(ref)} cannot be unpacked: ${messageOf(cause)}`, { cause });
    }
  }

  /** Stores state for the Run that holds the lock. Any other Run's is kept aside, and `StateConflict` is thrown. */
  async write(run: Run, state: Buffer): Promise<void> {
    const stack = stackOf(run);
    const holder = await this.lockHolder(stack);
    if (holder?.id !== run.metadata.uid) {
      const kept = await this.keepAside(run, state);
      throw new FailureError('StateConflict', {
        message: `The state's lock was taken from this apply while it ran, so its state was kept in Secret ${kept}.`,
        evidence: [holder ? `The lock is now held by ${holder.who}.` : 'The lock is now free.'],
      });
    }
    const meta = { labels: layoutOf(stack).labels, annotations: GZIP };
    await this.blobs.put(stateBlob(stack), await compress(state), meta);
  }

  /** Keeps state that has nowhere else to go, until a person deletes it. Returns the Secret's name. */
  async keepAside(run: Run, state: Buffer): Promise<string> {
    const ref = { ...stateBlob(stackOf(run)), name: rescuedStateName(run) };
    await this.blobs.put(ref, await compress(state), { annotations: GZIP });
    return keyOf(ref);
  }

  /** Removes the state and its lock, for good. */
  async delete(stack: Ref): Promise<void> {
    await this.blobs.delete(stateBlob(stack));
    await this.store.delete(LEASES, layoutOf(stack).lease);
  }

  lockHolder(stack: Ref): Promise<LockHolder | undefined> {
    return readLock(this.store, layoutOf(stack));
  }

  /** The lock's id is the Run's uid. Returns the holder, who is someone else if the lock was not free. */
  lock(run: Run): Promise<LockHolder> {
    const claim = { id: run.metadata.uid, who: `terrapulse Run ${keyOf(run.metadata)}` };
    return takeLock(this.store, layoutOf(stackOf(run)), claim);
  }

  unlock(run: Run): Promise<void> {
    return releaseLock(this.store, layoutOf(stackOf(run)), run.metadata.uid);
  }
}

export function rescuedStateName({ metadata }: Run): string {
  return `terrapulse-${fitName(metadata.name)}-${metadata.uid.slice(0, 6)}-rescued-state`;
}

export function lockLeaseOf(stack: Ref): Ref {
  return layoutOf(stack).lease;
}

function stateBlob(stack: Ref): BlobRef {
  return { ...layoutOf(stack).secret, visibility: 'secret', key: 'tfstate' };
}
