import { fitName, GROUP, sha256, type Ref } from '@terrapulse/api';
import { isStoreError, modify, refusingNewer, SECRETS, type Store } from '@terrapulse/platform';
import { Blobs, type BlobRef } from './artifacts';

/**
 * The limit on the total size of the stored masks (secret values to hide in logs and plans). Masks are sent to the
 * runner in the same gRPC message as a job of up to 3 MiB, and the two must fit in that message together.
 */
const MAX_BYTES = 256 * 1024;
/** How many masks are kept for secrets that are no longer in use. */
const MAX_REPLACED = 256;
/**
 * An annotation on the Secret with a Stack's masks. The value is "true" once a runner has searched the state and
 * reported which of the masks appear in it. The value is reset to "false" whenever an apply begins.
 */
const CHECKED_ANNOTATION = `${GROUP}/checked-against-state`;

/**
 * Stores masks: the secret values that must be hidden in logs and plans.
 *
 * After a secret input is changed, its old value is still in the state, and the next plan would print that value. So
 * masks are kept for later jobs, in two places:
 *
 * - For each state: the secrets that a runner found in the state, and that the engine does not mark sensitive. They are
 *   keyed by the state's lineage (its id), which stays the same if the state moves to another Stack or backend.
 * - For each Stack: the secret inputs of its recent jobs, stored before each job starts. They are needed if an apply
 *   writes a secret to the state and dies before reporting it. When the Stack is deleted, these masks are added to the
 *   state's masks, unless a runner has already reported which of them the state contains.
 */
export class Masks {
  private readonly store: Store;
  private readonly blobs: Blobs;

  constructor(store: Store) {
    this.store = refusingNewer(store);
    this.blobs = new Blobs(store);
  }

  /** Stores a job's `masks` for the Stack's later jobs. Returns `masks` plus the masks of the Stack's earlier jobs. */
  async forJob(stack: Ref, masks: string[], kind: 'Plan' | 'Apply'): Promise<string[]> {
    const past = thatFit(await this.read(refOfStack(stack)));
    const all = [...new Set([...masks, ...past])].slice(0, masks.length + MAX_REPLACED);
    const kept = thatFit(all);
    if (JSON.stringify(kept) !== JSON.stringify(past)) await this.write(refOfStack(stack), kept);
    if (kind === 'Apply' && kept.length > 0) await this.markChecked(stack, false);
    return all;
  }

  /**
   * Returns the masks of the state with this lineage. `others` are Stacks that have used the state. Each such Stack's
   * masks are included too, unless a runner has already reported which of them the state contains.
   */
  async ofState(namespace: string, lineage: string, others: Ref[]): Promise<string[]> {
    // Read the Stacks' masks before the state's masks. `forget` may be moving masks from a Stack to the state at the
    // same time, and reading in the other order could miss those masks.
    const unchecked = await Promise.all(others.map((stack) => this.unchecked(stack)));
    return [...new Set([...(await this.read(refOfState(namespace, lineage))), ...unchecked.flat()])];
  }

  /**
   * Stores `found`, the secrets that a runner of `stack` found in the state. Earlier masks that the runner did not find
   * are kept, up to the limits, because an older version or a copy of the state may still contain them. Pass
   * `hadStackMasks: false` if the runner was not given the Stack's masks, and so could not search for them.
   */
  async addToState(stack: Ref, lineage: string, found: string[], { hadStackMasks = true } = {}): Promise<void> {
    const isStored = await this.add(refOfState(stack.namespace, lineage), found);
    if (isStored && hadStackMasks) await this.markChecked(stack, true);
  }

  /**
   * Deletes the masks of a Stack that no longer exists. `state` is the state that the Stack last used. If that state is
   * empty, its masks are deleted too. Otherwise the Stack's masks that may appear in the state are first added to the
   * state's masks.
   */
  async forget(stack: Ref, state: { lineage: string; empty: boolean } | undefined): Promise<void> {
    if (state) {
      const ref = refOfState(stack.namespace, state.lineage);
      if (state.empty) await this.blobs.delete(ref);
      else if (!(await this.add(ref, await this.ofState(stack.namespace, state.lineage, [stack])))) return;
    }
    await this.blobs.delete(refOfStack(stack));
  }

  /** Returns the Stack's masks, unless a runner has already reported which of them the state contains. */
  async unchecked(stack: Ref): Promise<string[]> {
    const root = await this.store.get(SECRETS, refOfStack(stack));
    return !root || root.metadata.annotations?.[CHECKED_ANNOTATION] === 'true' ? [] : this.read(refOfStack(stack));
  }

  /** Adds `masks` to those stored at `ref`. Returns false if they could not be stored for lack of room. */
  private async add(ref: BlobRef, masks: string[]): Promise<boolean> {
    const [stored, wanted] = [new Set(await this.read(ref)), new Set(masks)];
    if (masks.every((mask) => stored.has(mask))) return true;
    const replaced = [...stored].filter((mask) => !wanted.has(mask)).slice(0, MAX_REPLACED);
    return this.write(ref, [...wanted, ...thatFit(replaced)]);
  }

  private async read(ref: BlobRef): Promise<string[]> {
    const json = (await this.blobs.get(ref))?.toString() ?? '[]';
    try {
      return (JSON.parse(json) as unknown[]).filter((item) => typeof item === 'string');
    } catch {
      // Someone has edited the Secret into invalid JSON. Treat it as empty, so that the next write replaces it.
      return [];
    }
  }

  private write(ref: BlobRef, masks: string[]): Promise<boolean> {
    return ifRoom(
      masks.length === 0 ? this.blobs.delete(ref) : this.blobs.put(ref, Buffer.from(JSON.stringify(masks))),
    );
  }

  private async markChecked(stack: Ref, checked: boolean): Promise<void> {
    await ifRoom(
      modify(this.store, SECRETS, refOfStack(stack), (secret) => {
        if ((secret.metadata.annotations?.[CHECKED_ANNOTATION] === 'true') === checked) return undefined;
        const annotations = { ...secret.metadata.annotations, [CHECKED_ANNOTATION]: String(checked) };
        return { ...secret, metadata: { ...secret.metadata, annotations } };
      }),
    );
  }
}

function refOfStack({ namespace, name }: Ref): BlobRef {
  return { namespace, name: `terrapulse-${fitName(name)}-masks`, visibility: 'secret' };
}

function refOfState(namespace: string, lineage: string): BlobRef {
  return { namespace, name: `terrapulse-masks-${sha256(lineage).slice(0, 32)}`, visibility: 'secret' };
}

/**
 * Awaits a write, and returns false if a quota is full or the namespace is being deleted. Being unable to store masks
 * must not fail the job, because the job itself may need no storage.
 */
async function ifRoom(write: Promise<unknown>): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if (!isStoreError(error, 'Full', 'NamespaceGone')) throw error;
    return false;
  }
}

function thatFit(masks: string[]): string[] {
  let room = MAX_BYTES;
  return masks.filter((mask) => {
    const bytes = Buffer.byteLength(mask);
    if (bytes > room) return false;
    room -= bytes;
    return true;
  });
}
