import { fitName, keyOf, sha256, type DraftMeta, type Ref, type ResourceType } from '@terrapulse/api';
import { CONFIG_MAPS, SECRETS, type ConfigMap, type Secret } from './core-types';
import { isStoreError, retryOnConflict, type Store } from './store';

export interface BlobRef extends Ref {
  /** Secret blobs are kept in Secrets. Readable ones are kept in ConfigMaps, for reviewers. */
  visibility: 'secret' | 'readable';
  /** The data key. Default: "content". */
  key?: string;
}

export type BlobMeta = Pick<DraftMeta, 'labels' | 'annotations' | 'ownerReferences'>;

type Holder = Secret | ConfigMap;

/** What the head of a chunked blob holds in place of the content. */
interface Pointer {
  sha256: string;
  chunks: number;
}

/** An object may hold 1 MiB. */
const CHUNK_BYTES = 1_000_000;
/** Neither gzip nor JSON, so an engine that meets it in a state Secret stops, rather than reading it as empty. */
const POINTER_PREFIX = Buffer.from('terrapulse-chunks/v1 ');

/**
 * Bytes of any size in the Store. A large blob is written as chunks named by its hash, and then switched in by one
 * write to its head, so a reader gets the old content or the new, whole.
 */
export class Blobs {
  private readonly store: Store;

  constructor(store: Store) {
    this.store = store;
  }

  async get(ref: BlobRef): Promise<Buffer | undefined> {
    let value = await this.readValue(ref);
    for (;;) {
      const pointer = pointerIn(value);
      if (!value || !pointer) return value;
      const chunks: Buffer[] = [];
      for (const chunk of chunksOf(ref, pointer)) chunks.push((await this.readValue(chunk)) ?? Buffer.alloc(0));
      const content = Buffer.concat(chunks);
      if (sha256(content) === pointer.sha256) return content;
      const current = await this.readValue(ref);
      if (current?.equals(value)) {
        throw new Error(`${typeOf(ref).kind} ${keyOf(ref)} points at chunks that are missing or damaged`);
      }
      value = current;
    }
  }

  async put(ref: BlobRef, content: Buffer, meta: BlobMeta = {}): Promise<void> {
    const chunked = content.length > CHUNK_BYTES || looksLikePointer(content);
    const value = chunked ? await this.putChunks(ref, content, meta) : content;
    const replaced = await retryOnConflict(async () => {
      const head = await this.store.get(typeOf(ref), ref);
      const old = valueOf(head, ref);
      if (old?.equals(value)) return undefined;
      if (head) await this.store.update(typeOf(ref), withValue(head, ref, value, meta));
      else await this.create(ref, value, meta);
      return old;
    });
    await this.deleteChunks(ref, replaced);
  }

  async delete(ref: BlobRef): Promise<void> {
    const head = await this.store.get(typeOf(ref), ref);
    if (!head) return;
    await this.deleteChunks(ref, valueOf(head, ref));
    await this.store.delete(typeOf(ref), head.metadata);
  }

  private async putChunks(ref: BlobRef, content: Buffer, { ownerReferences }: BlobMeta): Promise<Buffer> {
    const pointer: Pointer = { sha256: sha256(content), chunks: Math.ceil(content.length / CHUNK_BYTES) };
    for (const [index, chunk] of chunksOf(ref, pointer).entries()) {
      try {
        // Without the head's labels: Terraform finds the pieces of a state by those.
        await this.create(chunk, content.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES), { ownerReferences });
      } catch (error) {
        if (!isStoreError(error, 'AlreadyExists')) throw error;
      }
    }
    return Buffer.concat([POINTER_PREFIX, Buffer.from(JSON.stringify(pointer))]);
  }

  private async deleteChunks(ref: BlobRef, value: Buffer | undefined): Promise<void> {
    const pointer = pointerIn(value);
    for (const chunk of pointer ? chunksOf(ref, pointer) : []) await this.store.delete(typeOf(ref), chunk);
  }

  private async create(ref: BlobRef, value: Buffer, meta: BlobMeta): Promise<void> {
    const metadata = { namespace: ref.namespace, name: ref.name, ...meta };
    await this.store.create(typeOf(ref), { metadata, [fieldOf(ref)]: { [keyIn(ref)]: value.toString('base64') } });
  }

  private async readValue(ref: BlobRef): Promise<Buffer | undefined> {
    return valueOf(await this.store.get(typeOf(ref), ref), ref);
  }
}

const typeOf = (ref: BlobRef): ResourceType<Holder> => (ref.visibility === 'secret' ? SECRETS : CONFIG_MAPS);
const fieldOf = (ref: BlobRef): 'data' | 'binaryData' => (ref.visibility === 'secret' ? 'data' : 'binaryData');
const keyIn = (ref: BlobRef): string => ref.key ?? 'content';

function entriesOf(holder: Holder | undefined): Record<string, string> | undefined {
  return holder?.kind === 'Secret' ? holder.data : holder?.binaryData;
}

function valueOf(holder: Holder | undefined, ref: BlobRef): Buffer | undefined {
  const encoded = entriesOf(holder)?.[keyIn(ref)];
  return encoded === undefined ? undefined : Buffer.from(encoded, 'base64');
}

function withValue(head: Holder, ref: BlobRef, value: Buffer, meta: BlobMeta): Holder {
  const { metadata } = head;
  return {
    ...head,
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, ...meta.labels },
      annotations: { ...metadata.annotations, ...meta.annotations },
      ownerReferences: meta.ownerReferences ?? metadata.ownerReferences,
    },
    [fieldOf(ref)]: { ...entriesOf(head), [keyIn(ref)]: value.toString('base64') },
  };
}

function looksLikePointer(value: Buffer): boolean {
  return value.subarray(0, POINTER_PREFIX.length).equals(POINTER_PREFIX);
}

function pointerIn(value: Buffer | undefined): Pointer | undefined {
  if (!value || !looksLikePointer(value)) return undefined;
  // Anyone who may write Secrets in a namespace can write this, so it is not taken on trust.
  const [, hash, chunks] =
    /^\{"sha256":"([0-9a-f]{64})","chunks":([0-9]{1,3})\}$/.exec(
      value.subarray(POINTER_PREFIX.length, 200).toString(),
    ) ?? [];
  return { sha256: hash ?? 'unreadable', chunks: Number(chunks ?? 0) };
}

function chunksOf({ namespace, name, visibility }: BlobRef, pointer: Pointer): BlobRef[] {
  const stem = `${fitName(name, 200)}.${pointer.sha256.slice(0, 16)}`;
  return Array.from({ length: pointer.chunks }, (_, index) => ({ namespace, name: `${stem}.${index}`, visibility }));
}
