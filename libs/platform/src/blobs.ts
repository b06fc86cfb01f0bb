import { setTimeout as delay } from 'node:timers/promises';
import { keyOf, type Draft, type DraftMeta, type Ref, type ResourceType } from '@terrapulse/api';
import { concatInSlices, sha256InSlices } from './bulk';
import {
  CHUNK_BYTES,
  chunkNames,
  encodePointer,
  newPointer,
  pointerIn,
  SETS_ANNOTATION,
  setsOf,
  WRITING_ANNOTATION,
} from './chunks';
import { CONFIG_MAPS, SECRETS, type ConfigMap, type Secret } from './core-types';
import { refusingNewer } from './formats';
import { isStoreError, modify, retryOnConflict, StoreError, type Store } from './store';

export interface BlobRef extends Ref {
  /** Secret blobs are kept in Secrets. Readable ones are kept in ConfigMaps, for reviewers. */
  visibility: 'secret' | 'readable';
  /** The data key. Default: "content". */
  key?: string;
}

export type BlobMeta = Omit<DraftMeta, keyof Ref>;

export type BlobHead = Secret | ConfigMap;

/** `annotations` are written together with the content, and never before it. */
export interface PutOptions extends BlobMeta {
  /** Chunks get the head's owners, and this. Not its labels: Terraform finds the pieces of a state by those. */
  chunkMeta?: BlobMeta;
  /** Asked after the head is read and before it is written, on the condition that it has not changed since. */
  allow?: (head: BlobHead | undefined) => Promise<boolean>;
  /**
   * Kubernetes counts a deleted object against its quota for a moment longer. With this, `Full` is thrown only once it
   * has lasted a few seconds, so that a caller who deletes something to make room does not delete more than it must.
   */
  waitForRoom?: boolean;
}

const ROOM_WAIT = { attempts: 12, delayMs: 250 };

/** Reading again will not help. */
export class DamagedError extends Error {
  override readonly name = 'DamagedError';
}

/**
 * Bytes of any size in the Store. A large blob is written as chunks, and then switched in by one write to its head,
 * so a reader gets the old content or the new, whole.
 */
export class Blobs {
  private readonly store: Store;

  constructor(store: Store) {
    this.store = refusingNewer(store);
  }

  async get(ref: BlobRef): Promise<Buffer | undefined> {
    let value = await this.readValue(ref);
    for (;;) {
      const pointer = pointerIn(value);
      if (!value || !pointer) return value;
      const chunks: Buffer[] = [];
      for (const chunk of chunksOf(ref, pointer.set)) chunks.push((await this.readValue(chunk)) ?? Buffer.alloc(0));
      const content = await concatInSlices(chunks);
      if ((await sha256InSlices(content)) === pointer.sha256) return content;
      const current = await this.readValue(ref);
      if (current?.equals(value)) {
        throw new DamagedError(`${typeOf(ref).kind} ${keyOf(ref)} points at chunks that are missing or damaged`);
      }
      value = current;
    }
  }

  /** Resolves to false if `allow` said no. */
  async put(ref: BlobRef, content: Buffer, options: PutOptions = {}): Promise<boolean> {
    if (content.length <= CHUNK_BYTES && !pointerIn(content)) return this.switchIn(ref, content, undefined, options);
    const pointer = await newPointer(content);
    const announced = await this.writeHead(ref, options, (head) => ({
      annotations: { [SETS_ANNOTATION]: [...setsOf(head), pointer.set].join(), [WRITING_ANNOTATION]: pointer.set },
    }));
    if (!announced) return false;
    // Only this set can be switched in now, so what earlier attempts left need not take up room meanwhile.
    await this.sweep(ref, announced);
    const meta = { ownerReferences: options.ownerReferences, ...options.chunkMeta };
    for (const [index, { namespace, name }] of chunksOf(ref, pointer.set).entries()) {
      const piece = content.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES).toString('base64');
      const chunk = { metadata: { namespace, name, ...meta }, [fieldOf(ref)]: { content: piece } };
      await this.create(ref, chunk, options.waitForRoom);
    }
    return this.switchIn(ref, encodePointer(pointer), pointer.set, options);
  }

  async delete(ref: BlobRef): Promise<void> {
    const head = await this.store.get(typeOf(ref), ref);
    if (!head) return;
    await this.deleteSets(ref, [...setsOf(head), pointerIn(valueOf(head, ref))?.set ?? '']);
    await this.store.delete(typeOf(ref), head.metadata);
  }

  private async switchIn(ref: BlobRef, value: Buffer, set: string | undefined, options: PutOptions): Promise<boolean> {
    const attempt = { overtaken: false };
    const written = await this.writeHead(ref, options, (head) => {
      attempt.overtaken = set !== undefined && head?.metadata.annotations?.[WRITING_ANNOTATION] !== set;
      if (attempt.overtaken) return undefined;
      const sets = new Set([...setsOf(head), pointerIn(valueOf(head, ref))?.set ?? '']);
      const bookkeeping = { [SETS_ANNOTATION]: [...sets].filter(Boolean).join(), [WRITING_ANNOTATION]: '' };
      return { value, annotations: { ...options.annotations, ...bookkeeping } };
    });
    if (written) await this.sweep(ref, written);
    // The write may have gone through and only its answer been lost, in which case the chunks are in use.
    else if (set !== undefined && !(await this.readValue(ref))?.equals(value)) await this.deleteSets(ref, [set]);
    if (attempt.overtaken) throw new StoreError('Conflict', `${typeOf(ref).kind} ${keyOf(ref)} has another writer`);
    return written !== undefined;
  }

  private writeHead(
    ref: BlobRef,
    { allow, labels, finalizers = [], ownerReferences, waitForRoom }: PutOptions,
    change: (head: BlobHead | undefined) => { value?: Buffer; annotations: Record<string, string> } | undefined,
  ): Promise<BlobHead | undefined> {
    return retryOnConflict(async () => {
      const head = await this.store.get(typeOf(ref), ref);
      const wanted = (await allow?.(head)) === false ? undefined : change(head);
      if (!wanted) return undefined;
      const old = head?.metadata;
      const metadata = {
        namespace: ref.namespace,
        name: ref.name,
        labels: { ...old?.labels, ...labels },
        annotations: withoutEmpty({ ...old?.annotations, ...wanted.annotations }),
        ownerReferences: ownerReferences ?? old?.ownerReferences,
        // None may be added to an object that is being deleted.
        finalizers: [...new Set([...(old?.finalizers ?? []), ...(old?.deletionTimestamp ? [] : finalizers)])],
      };
      const entries = { ...entriesOf(head), ...(wanted.value && { [keyIn(ref)]: wanted.value.toString('base64') }) };
      const body = { [fieldOf(ref)]: entries };
      if (!head) return this.create(ref, { metadata, ...body }, waitForRoom);
      return this.store.update(typeOf(ref), { ...head, metadata: { ...head.metadata, ...metadata }, ...body });
    });
  }

  private async create(ref: BlobRef, draft: Draft<BlobHead>, waitForRoom = false): Promise<BlobHead> {
    for (let left = waitForRoom ? ROOM_WAIT.attempts : 0; ; left--) {
      try {
        return await this.store.create(typeOf(ref), draft);
      } catch (error) {
        if (left === 0 || !isStoreError(error, 'Full')) throw error;
      }
      await delay(ROOM_WAIT.delayMs);
    }
  }

  /** Deletes the sets that this version of the head neither uses nor may yet use. No later version can, either. */
  private async sweep(ref: BlobRef, head: BlobHead): Promise<void> {
    const wanted = [pointerIn(valueOf(head, ref))?.set, head.metadata.annotations?.[WRITING_ANNOTATION]];
    const dead = setsOf(head).filter((set) => !wanted.includes(set));
    if (dead.length === 0) return;
    try {
      await this.deleteSets(ref, dead);
      await modify(this.store, typeOf(ref), ref, (current) => {
        const left = setsOf(current).filter((set) => !dead.includes(set));
        const annotations = withoutEmpty({ ...current.metadata.annotations, [SETS_ANNOTATION]: left.join() });
        return { ...current, metadata: { ...current.metadata, annotations } };
      });
    } catch (error) {
      // They are still listed, so the next write sweeps them.
      if (!isStoreError(error, 'Unavailable', 'Conflict')) throw error;
    }
  }

  private async deleteSets(ref: BlobRef, sets: string[]): Promise<void> {
    for (const set of new Set(sets))
      for (const chunk of chunksOf(ref, set)) await this.store.delete(typeOf(ref), chunk);
  }

  private async readValue(ref: BlobRef): Promise<Buffer | undefined> {
    return valueOf(await this.store.get(typeOf(ref), ref), ref);
  }
}

const typeOf = (ref: BlobRef): ResourceType<BlobHead> => (ref.visibility === 'secret' ? SECRETS : CONFIG_MAPS);
const fieldOf = (ref: BlobRef): 'data' | 'binaryData' => (ref.visibility === 'secret' ? 'data' : 'binaryData');
const keyIn = (ref: BlobRef): string => ref.key ?? 'content';

function entriesOf(head: BlobHead | undefined): Record<string, string> | undefined {
  return head?.kind === 'Secret' ? head.data : head?.binaryData;
}

function valueOf(head: BlobHead | undefined, ref: BlobRef): Buffer | undefined {
  const encoded = entriesOf(head)?.[keyIn(ref)];
  return encoded === undefined ? undefined : Buffer.from(encoded, 'base64');
}

function withoutEmpty(annotations: Record<string, string>): Record<string, string> {
  const ours = [SETS_ANNOTATION, WRITING_ANNOTATION];
  return Object.fromEntries(Object.entries(annotations).filter(([name, value]) => value || !ours.includes(name)));
}

function chunksOf({ namespace, name, visibility }: BlobRef, set: string): BlobRef[] {
  return chunkNames(name, set).map((chunk) => ({ namespace, name: chunk, visibility }));
}
