import { constants } from 'node:buffer';
import { FailureError, keyOf, messageOf, type Ref } from '@terrapulse/api';
import {
  Blobs,
  compress,
  DamagedError,
  decompress,
  refuseNewer,
  SECRETS,
  TooLargeError,
  type PutOptions,
  type Secret,
  type Store,
} from '@terrapulse/platform';
import { guardedMeta, layoutOf, STATE_KEY, type StateId } from './layout';

export const GZIP = { encoding: 'gzip' };
const POINTER = /^terrapulse-chunks\/v(\d+) /;
/** Terraform 1.6 and later cuts the gzip into pieces of exactly this size. */
const TERRAFORM_PART_BYTES = 1024 * 1024;
/** An agent parses each state that it delivers, so no apply has stored one that is larger than Node's longest string. */
const MAX_STATE_BYTES = constants.MAX_STRING_LENGTH;

/** The bytes of Managed state, as the engines' `kubernetes` backend stores them. It knows nothing of who may write. */
export class StoredState {
  private readonly store: Store;
  private readonly blobs: Blobs;
  private readonly guarded: boolean;

  constructor(store: Store, { guarded = false } = {}) {
    this.store = store;
    this.blobs = new Blobs(store);
    this.guarded = guarded;
  }

  /** The engine's bytes, unchanged. Undefined only if there is no state: one that cannot be read is an error. */
  async read(id: StateId, maxBytes = MAX_STATE_BYTES): Promise<Buffer | undefined> {
    const { secret } = layoutOf(id);
    const first = await this.blobs.get(secret);
    if (!first) return undefined;
    // An engine that writes the Secret keeps its annotations, so the content has to speak for itself too.
    refuseNewer('chunks', POINTER.exec(first.toString('latin1', 0, 32))?.[1], `The state in Secret ${keyOf(secret)}`);
    const parts = first.length === TERRAFORM_PART_BYTES ? await this.terraformParts(id) : [];
    const rest = parts.map(({ data }) => Buffer.from(data?.[STATE_KEY] ?? '', 'base64'));
    return unpack(Buffer.concat([first, ...rest]), secret, maxBytes);
  }

  /** As `read`, for state that something else has stored. */
  async readToAdopt(id: StateId, maxBytes: number): Promise<Buffer | undefined> {
    try {
      return await this.read(id, maxBytes);
    } catch (error) {
      if (!(error instanceof DamagedError && error.cause instanceof TooLargeError)) throw error;
      throw new FailureError('LimitExceeded', {
        stage: 'state',
        message: `The state in Secret ${keyOf(layoutOf(id).secret)} is not adopted: ${error.cause.message}.`,
        hint: 'Split the state, or raise the limit stateBytes. The Secret is as it was.',
      });
    }
  }

  /** As `read`, for callers to whom a damaged state is as good as none. */
  readIfWhole(id: StateId): Promise<Buffer | undefined> {
    return this.read(id).catch((error: unknown) => {
      if (error instanceof DamagedError) return undefined;
      throw error;
    });
  }

  /** Makes the Secret, with no state in it yet. So a quota stops an apply before it begins, and not after. */
  async create(id: StateId, annotations: Record<string, string>): Promise<void> {
    const { secret, labels } = layoutOf(id);
    const { chunkMeta, ...meta } = guardedMeta(secret, labels, this.guarded);
    const metadata = { namespace: secret.namespace, name: secret.name, annotations: { ...GZIP, ...annotations } };
    await this.store.create(SECRETS, { metadata: { ...metadata, ...meta } });
  }

  /** Resolves to false if `allow` said no. */
  async write(id: StateId, state: Buffer, options: Pick<PutOptions, 'allow' | 'annotations'>): Promise<boolean> {
    const { secret, labels } = layoutOf(id);
    const written = await this.blobs.put(secret, await compress(state), {
      ...guardedMeta(secret, labels, this.guarded),
      allow: options.allow,
      waitForRoom: true,
      annotations: { ...GZIP, ...options.annotations },
    });
    // Terraform would join them to whatever the head now holds. The last goes first, so that the rest can be found.
    if (written)
      for (const part of (await this.terraformParts(id)).reverse()) await this.store.delete(SECRETS, part.metadata);
    return written;
  }

  async terraformParts(id: StateId): Promise<Secret[]> {
    const { secret } = layoutOf(id);
    const parts: Secret[] = [];
    for (;;) {
      const part = await this.store.get(SECRETS, { ...secret, name: `${secret.name}-part-${parts.length + 1}` });
      // A Stack that is called `app-part-1` has a Secret of that name too.
      if (part?.metadata.labels?.['tfstateSecretSuffix'] !== id.name) return parts;
      parts.push(part);
    }
  }
}

export async function unpack(packed: Buffer, from: Ref, maxBytes = MAX_STATE_BYTES): Promise<Buffer> {
  try {
    return await decompress(packed, maxBytes);
  } catch (cause) {
    throw new DamagedError(`The state in Secret ${keyOf(from)} cannot be unpacked: ${messageOf(cause)}`, { cause });
  }
}
