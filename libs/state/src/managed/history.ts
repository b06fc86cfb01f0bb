import { fitName, GROUP, sha256, timestamp, type Ref } from '@terrapulse/api';
import {
  FORMAT_ANNOTATION,
  hasNewerContent,
  isStoreError,
  SECRETS,
  type Secret,
  type Store,
} from '@terrapulse/platform';
import { Blobs, OBJECT_BYTES, type BlobRef, type BucketReader } from '@terrapulse/storage';
import { parseRecord } from '../json';
import { guardedMeta, STATE_KEY, type StateId } from './layout';
import { GZIP, inspect, packedOf, unpack, type PackedState } from './packed-state';

export const VERSION_LABEL = `${GROUP}/version-of`;
const RECORD_ANNOTATION = `${GROUP}/version`;
const MAX_VERSIONS = 10;

export interface VersionRecord {
  id: string;
  state: StateId;
  /**
   * - `history`: an earlier state. The oldest are deleted when there is no room.
   * - `aside`: a state that an apply could not write to its backend.
   * - `rescued`: a state that was current when its namespace was deleted.
   *
   * An `aside` or `rescued` version may be the only copy of a state, so it stays until a person deletes it.
   */
  kind: 'history' | 'aside' | 'rescued';
  savedAt: string;
  /** The Run, person or Secret that the version came from. */
  origin: string;
  lineage?: string;
  serial?: number;
  storedBytes: number;
  /** For kind `aside`, the sequence number of the runner's upload of the state. Later uploads have higher numbers. */
  sequence?: number;
  encrypted?: boolean;
}

export interface Version extends VersionRecord {
  secret: Ref;
  /**
   * Roughly how many bytes the version takes in the store (etcd or SQLite). The figure is small if the version's
   * content is in the S3 bucket.
   */
  bytesInStore: number;
}

export interface StateHistoryOptions {
  systemNamespace: string;
  /** The most bytes that the compressed `history` versions of one state may take together. */
  budgetBytes: number;
  /** Whether to put a finalizer on Secrets that may contain the only copy of a state. */
  guarded: boolean;
  /**
   * The S3 bucket for the content of versions, if one is configured. Only the control plane can write to it. Other
   * programs, such as the CLI, can only read.
   */
  bucket?: BucketReader;
}

export type CopyDetails = Pick<VersionRecord, 'id' | 'origin' | 'sequence'>;

/**
 * The saved versions of states. Each version is a Secret with an annotation that describes it, so there is no separate
 * index that could be lost.
 */
export class StateHistory {
  private readonly store: Store;
  private readonly blobs: Blobs;
  private readonly options: StateHistoryOptions;

  constructor(store: Store, options: StateHistoryOptions) {
    this.store = store;
    this.blobs = new Blobs(store, options.bucket);
    this.options = options;
  }

  /** Lists a state's versions, newest first. To get rescued versions, pass the control plane's namespace. */
  async list(id: StateId, namespace = id.namespace): Promise<Version[]> {
    const versions = (await this.heads(id, namespace)).flatMap((secret) => versionIn(secret) ?? []);
    return versions.sort(newestFirst);
  }

  async get(id: StateId, versionId: string): Promise<Version | undefined> {
    return versionIn(await this.store.get(SECRETS, versionRef(id, id.namespace, versionId)));
  }

  async read({ secret }: Version): Promise<Buffer | undefined> {
    const packed = await this.blobs.open(blobAt(secret));
    return packed && unpack(packed, secret);
  }

  /** Like `read`, but streams the state instead of loading it into memory. */
  async inspect({ secret }: Version): Promise<PackedState | undefined> {
    const packed = await this.blobs.open(blobAt(secret));
    return packed && inspect(packed, secret);
  }

  /**
   * Whether a version is encrypted. Release 0.1.0 of Terrapulse did not record that fact, so for a version from that
   * release, this method reads the content to find out.
   */
  async isEncrypted(version: Version): Promise<boolean> {
    return version.encrypted ?? (await this.inspect(version))?.encrypted ?? false;
  }

  /**
   * Saves a state as a version, and deletes the oldest versions to make room. Nothing is saved if the state is already
   * saved, exceeds `budgetBytes`, or does not fit because the store is full. None of these is an error. Returns roughly
   * how many bytes the state's versions take in the store.
   */
  async save(id: StateId, given: Buffer | PackedState, origin: string): Promise<number> {
    const state = await packedOf(given);
    const { packed } = state;
    const versionId = versionIdOf(state);
    const ref = versionRef(id, id.namespace, versionId);
    const existing = await this.store.get(SECRETS, ref);
    const known = versionIn(existing);
    // A state that is already saved is skipped, unless the saved content is in a bucket that this process cannot write
    // to. That exception matters for the CLI, which saves the current state before a person's edit replaces it. The
    // person needs a copy to undo the edit, and may be unable to reach the bucket, so the CLI saves the state again in
    // Secrets.
    const isKept = existing && (hasNewerContent(existing) || (known && !this.blobs.isElsewhere(ref, existing)));
    if (isKept || packed.size > this.options.budgetBytes) return this.prune(id, { count: Infinity, bytes: Infinity });
    const others = await this.prune(id, { count: MAX_VERSIONS - 1, bytes: this.options.budgetBytes - packed.size });
    const facts = { id: versionId, state: id, kind: 'history', origin: known?.origin ?? origin } as const;
    const annotations = { ...describe(facts, state), [FORMAT_ANNOTATION]: '' };
    try {
      await this.blobs.put(ref, packed, { labels: labelsOf(id), annotations, bucket: 'preferred' });
      const saved = this.blobs.hasBucket ? await this.get(id, versionId) : undefined;
      return others + (saved?.bytesInStore ?? OBJECT_BYTES + packed.size);
    } catch (error) {
      if (!isStoreError(error, 'Full', 'NamespaceGone')) throw error;
      if (!known) await this.blobs.delete(ref);
      return others;
    }
  }

  /**
   * Makes a state the newest version, so that it outlasts the others. Returns that version, or undefined if there is no
   * room for it together with the edited state, which may be saved next.
   */
  async saveBeforeEdit(id: StateId, state: PackedState, origin: string): Promise<Version | undefined> {
    if (2 * state.packed.size > this.options.budgetBytes) return undefined;
    const versionId = versionIdOf(state);
    const older = (await this.list(id)).slice(1).find((version) => version.id === versionId);
    if (older) await this.blobs.delete(blobAt(older.secret));
    await this.save(id, state, older?.origin ?? origin);
    await this.deletePlainVersions(id, state);
    return this.get(id, versionId);
  }

  /**
   * Saves a state that an apply could not write, as a version of kind `aside`. An existing version with the same id is
   * replaced, unless that version has a higher `sequence`. If the namespace is being deleted, the state is saved in the
   * control plane's namespace instead.
   */
  async saveUnwritten(id: StateId, state: Buffer | PackedState, details: CopyDetails): Promise<void> {
    try {
      await this.keep(id.namespace, { ...details, state: id, kind: 'aside' }, state);
    } catch (error) {
      if (!isStoreError(error, 'NamespaceGone')) throw error;
      await this.rescue(id, state, details);
    }
  }

  /** Copies a state into the control plane's namespace, and returns the Secret that contains the copy. */
  rescue(
    id: StateId,
    state: Buffer | PackedState,
    details: CopyDetails,
    kind: 'rescued' | 'aside' = 'rescued',
  ): Promise<Ref> {
    return this.keep(this.options.systemNamespace, { ...details, state: id, kind }, state);
  }

  /**
   * Awaits a write of a state. If the write fails because the store is full, this deletes the oldest `history` version
   * and rethrows the error, so that a retry finds more room. Use it only for writes of state, because no other data is
   * worth losing a version for.
   */
  async pruneIfFull<T>(id: StateId, write: Promise<T>): Promise<T> {
    try {
      return await write;
    } catch (error) {
      if (!isStoreError(error, 'Full')) throw error;
      const kept = (await this.list(id)).filter(({ kind }) => kind === 'history');
      await this.prune(id, { count: kept.length - 1, bytes: Infinity });
      throw error;
    }
  }

  /**
   * Deletes the oldest `history` versions until the rest fit in `room`, and deletes versions that were only partly
   * written. Versions in a newer release's format are left alone. Returns roughly how many bytes the remaining versions
   * take in the store.
   */
  async prune(id: StateId, room = { count: 0, bytes: 0 }): Promise<number> {
    // When `save` calls this method after an apply, at most one new version needs room (`room.count` is at least
    // MAX_VERSIONS - 1). A slightly outdated list from the API server's cache is good enough then, because the next
    // call deletes any surplus version that this list misses.
    const listed = await this.heads(id, id.namespace, { cached: room.count >= MAX_VERSIONS - 1 });
    const heads = listed.filter((head) => !hasNewerContent(head));
    for (const { metadata } of heads.filter((head) => !versionIn(head) && !head.metadata.name.includes('-aside-')))
      if (!versionIn(await this.store.get(SECRETS, metadata))) await this.blobs.delete(blobAt(metadata));
    const versions = heads.flatMap((head) => versionIn(head) ?? []).sort(newestFirst);
    let bytes = 0;
    const surplus = versions
      .filter(({ kind }) => kind === 'history')
      .filter(({ storedBytes }, index) => (bytes += storedBytes) > room.bytes || index >= room.count);
    for (const { secret } of surplus) await this.blobs.delete(blobAt(secret));
    return versions.reduce((sum, version) => sum + (surplus.includes(version) ? 0 : version.bytesInStore), 0);
  }

  /**
   * Frees room in the store by deleting the `history` versions that are older than the newest `count`. Versions whose
   * content is in the bucket are kept. Returns the bytes freed.
   */
  async freeStore(id: StateId, count: number): Promise<number> {
    const heads = (await this.heads(id, id.namespace)).filter((head) => !hasNewerContent(head));
    const versions = heads.flatMap((head) => versionIn(head) ?? []).filter(({ kind }) => kind === 'history');
    const older = versions.sort(newestFirst).slice(count);
    const surplus = older.filter(({ bytesInStore }) => bytesInStore > OBJECT_BYTES);
    for (const { secret } of surplus) await this.blobs.delete(blobAt(secret));
    return surplus.reduce((sum, { bytesInStore }) => sum + bytesInStore, 0);
  }

  /**
   * Deletes the unencrypted history of a state once an apply has left that state encrypted. A user who turns encryption
   * on does not want readable copies to remain.
   */
  async deletePlainVersions(id: StateId, { encrypted, identity }: PackedState): Promise<void> {
    if (!encrypted) return;
    const heads = (await this.heads(id, id.namespace)).filter((head) => !hasNewerContent(head));
    for (const version of heads.flatMap((head) => versionIn(head) ?? [])) {
      // A version of another kind or lineage may be the only record of some resources, so it stays.
      const superseded = version.kind === 'history' && version.lineage === identity?.lineage;
      if (superseded && !(await this.isEncrypted(version))) await this.blobs.delete(blobAt(version.secret));
    }
  }

  private async keep(namespace: string, facts: VersionFacts, given: Buffer | PackedState): Promise<Ref> {
    const ref = versionRef(facts.state, namespace, facts.id);
    const state = await packedOf(given);
    const labels = labelsOf(facts.state);
    await this.blobs.put(ref, state.packed, {
      ...(namespace === facts.state.namespace ? guardedMeta(ref, labels, this.options.guarded) : { labels }),
      annotations: describe(facts, state),
      waitForRoom: true,
      allow: (head) => Promise.resolve((versionIn(head)?.sequence ?? 0) <= (facts.sequence ?? 0)),
    });
    return ref;
  }

  private heads(id: StateId, namespace: string, { cached = false } = {}): Promise<Secret[]> {
    return this.store.list(SECRETS, {
      namespace,
      withLabel: `${VERSION_LABEL}=${stateHash(id)}`,
      metadataOnly: true,
      cached,
    });
  }
}

type VersionFacts = Pick<VersionRecord, 'id' | 'state' | 'kind' | 'origin' | 'sequence'>;

export function stateHash({ namespace, workspace, name }: StateId): string {
  return sha256(`${namespace}/${workspace}/${name}`).slice(0, 16);
}

export function newestFirst(a: Version, b: Version): number {
  return b.savedAt.localeCompare(a.savedAt) || (b.serial ?? 0) - (a.serial ?? 0);
}

/** Returns the version that a Secret's annotation describes. Undefined if the annotation is missing or damaged. */
export function versionIn(head: Pick<Secret, 'metadata'> | undefined): Version | undefined {
  if (!head) return undefined;
  const { namespace, name, annotations } = head.metadata;
  const record: Partial<VersionRecord> = parseRecord(annotations?.[RECORD_ANNOTATION] ?? '') ?? {};
  if (typeof record.savedAt !== 'string' || !record.state) return undefined;
  const isInBucket = annotations?.[FORMAT_ANNOTATION] !== undefined;
  const bytesInStore = OBJECT_BYTES + (isInBucket ? 0 : Number(record.storedBytes) || 0);
  return { ...(record as VersionRecord), secret: { namespace, name }, bytesInStore };
}

function describe(facts: VersionFacts, { identity, packed, encrypted }: PackedState): Record<string, string> {
  const record: VersionRecord = {
    ...facts,
    ...identity,
    savedAt: timestamp(Date.now()),
    storedBytes: packed.size,
    encrypted,
  };
  return { ...GZIP, [RECORD_ANNOTATION]: JSON.stringify(record) };
}

function versionIdOf(state: PackedState): string {
  return state.sha256.slice(0, 10);
}

function labelsOf(id: StateId): Record<string, string> {
  return { [VERSION_LABEL]: stateHash(id) };
}

function versionRef(id: StateId, namespace: string, versionId: string): BlobRef {
  const owner = namespace === id.namespace ? id.name : `${id.namespace}-${id.name}`;
  return blobAt({ namespace, name: `terrapulse-${fitName(owner)}-${stateHash(id).slice(0, 6)}-state-${versionId}` });
}

function blobAt({ namespace, name }: Ref): BlobRef {
  return { namespace, name, visibility: 'secret', key: STATE_KEY };
}
