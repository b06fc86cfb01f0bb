import { fitName, GROUP, isFinal, keyOf, stackOf, type Ref, type Run } from '@terrapulse/api';
import { CONFIG_MAPS, isStoreError, StoreError, type Store } from '@terrapulse/platform';
import { messageOf, MIB } from '@terrapulse/text';
import { z } from 'zod';
import {
  Blobs,
  BUCKET_OBJECTS_ANNOTATION,
  bucketPointer,
  BucketStorage,
  DamagedError,
  isStorageUnavailable,
  unlessDamaged,
  type BlobRef,
  type BucketPointer,
  type BucketReader,
  type Content,
} from '../artifacts';
import { compress, decompress } from '../compression';

/**
 * An annotation on a Run that ended while an S3 bucket was configured. With a bucket, a Stack's older Runs are moved to
 * an archive there. The annotation tells code that lists Runs to look in that archive too.
 */
export const HAS_ARCHIVE_ANNOTATION = `${GROUP}/has-archive`;
/**
 * An archive is named after its Stack, with the Stack's name shortened to this length. A Run's name starts with the
 * Stack's name, which `runName` shortens to the same length. So the archive can be found from a Run's name alone.
 */
const STEM_LENGTH = 48;
const MAX_CATALOGUE_BYTES = 64 * MIB;

export type ArchivedFile = 'log' | 'plan' | 'resources';

export interface ArchivedRun {
  run: Run;
  /** Pointers to the Run's files, each of which is gzipped. */
  files: Partial<Record<ArchivedFile, BucketPointer | undefined>>;
}

/** The fields that say which Run an entry is, and so where its files and its Stack are looked up. */
const identified = z.object({
  run: z.object({
    metadata: z.object({ namespace: z.string(), name: z.string(), uid: z.string() }),
    spec: z.object({ stack: z.string() }),
  }),
  files: z.object({}),
});

/**
 * The ended Runs that have been moved to the bucket, with their logs and readable plans.
 *
 * Each Stack has one ConfigMap that points to a catalogue of its archived Runs. So reading the archive takes the same
 * permission as reading a live Run's files: access to ConfigMaps in the namespace.
 */
export class RunArchive {
  private readonly store: Store;
  private readonly blobs: Blobs;
  private readonly bucket: BucketStorage;

  constructor(store: Store, bucket: BucketReader | undefined) {
    this.store = store;
    this.blobs = new Blobs(store, bucket);
    this.bucket = new BucketStorage(bucket);
  }

  /** Whether Runs can be added to the archive. That requires a writable bucket. */
  get isWritable(): boolean {
    return this.bucket.isWritable;
  }

  /** Whether this Run can be archived. Its name must start with its Stack's name, or `find` could not locate it. */
  accepts({ metadata, spec }: Run): boolean {
    return this.isWritable && metadata.name.startsWith(`${fitName(spec.stack, STEM_LENGTH)}-`);
  }

  /**
   * Returns `objects`, which are Runs from the Store, plus the archived Runs of their Stacks. If an archive cannot be
   * read, its Runs are left out and `onLeftOut` is told why.
   */
  async withArchived(objects: Run[], onLeftOut: (why: string) => void): Promise<Run[]> {
    const marked = objects.filter(({ metadata }) => metadata.annotations?.[HAS_ARCHIVE_ANNOTATION]);
    const runs = new Map(objects.map((run) => [keyOf(run.metadata), run]));
    for (const stack of new Map(marked.map((run) => [keyOf(stackOf(run)), stackOf(run)])).values()) {
      try {
        for (const { run } of await this.read(stack))
          if (!runs.has(keyOf(run.metadata))) runs.set(keyOf(run.metadata), run);
      } catch (error) {
        const affectsAll = isStorageUnavailable(error) || isStoreError(error, 'Forbidden');
        if (!affectsAll && !(error instanceof DamagedError)) throw error;
        onLeftOut(messageOf(error));
        if (affectsAll) break;
      }
    }
    return [...runs.values()];
  }

  /**
   * Finds an archived Run by name. Archives are kept by Stack, and a Run's name starts with its Stack's name and a "-".
   * The Stack's name may itself contain a "-", so the text before each "-" is tried as the Stack's name.
   */
  async find({ namespace, name }: Ref): Promise<Run | undefined> {
    const stems = [...name.matchAll(/-/g)].map(({ index }) => name.slice(0, index)).reverse();
    for (const stem of stems.filter(({ length }) => length > 0 && length <= STEM_LENGTH)) {
      const found = (await this.readUnlessDamaged({ namespace, name: stem })).findLast(
        ({ run }) => run.metadata.name === name,
      );
      if (found) return found.run;
    }
    return undefined;
  }

  async open(run: Run, file: ArchivedFile): Promise<Content | undefined> {
    const entry = (await this.read(stackOf(run))).find((one) => one.run.metadata.uid === run.metadata.uid);
    const pointer = entry?.files[file];
    return pointer && this.bucket.open(ownerOf(stackOf(run)), bucketPointer.parse(pointer));
  }

  /**
   * Returns a Stack's archived Runs, oldest first. Anyone who can write ConfigMaps in the namespace can replace the
   * catalogue, so an entry is ignored unless it is an ended Run of this namespace and Stack.
   */
  async read(stack: Ref): Promise<ArchivedRun[]> {
    const packed = await this.blobs.get(ownerOf(stack));
    if (!packed) return [];
    const entries: unknown = JSON.parse((await decompress(packed, MAX_CATALOGUE_BYTES)).toString());
    if (!Array.isArray(entries)) throw new DamagedError(`ConfigMap ${keyOf(ownerOf(stack))} holds no list of Runs`);
    return entries.filter((entry) => belongsTo(stack, entry));
  }

  /**
   * Writes one of a Run's files to the bucket. Afterwards, add the returned pointer to the catalogue with `change`.
   * Otherwise `sweepBucket` deletes the file as unused.
   */
  async write(run: Run, packed: Content): Promise<BucketPointer> {
    const pointer = this.bucket.allocate(packed);
    await this.bucket.write(ownerOf(stackOf(run)), pointer, packed);
    return pointer;
  }

  /**
   * Updates a Stack's catalogue by compare-and-swap, and deletes the files of the Runs that `change` removed. Fails
   * with `Conflict` if another writer changed the catalogue meanwhile.
   */
  async change(stack: Ref, change: (before: ArchivedRun[]) => Promise<ArchivedRun[]>): Promise<void> {
    const owner = ownerOf(stack);
    const version = (await this.store.get(CONFIG_MAPS, owner))?.metadata.resourceVersion;
    const before = version === undefined ? [] : await this.readUnlessDamaged(stack);
    const after = await change(before);
    if (after.length === before.length && after.every((entry) => before.includes(entry))) return;
    const written = await this.blobs.put(owner, await compress(Buffer.from(JSON.stringify(after))), {
      bucket: 'required',
      annotations: {
        [BUCKET_OBJECTS_ANNOTATION]: pointersOf(after)
          .map(({ id }) => id)
          .join(),
      },
      allow: (root) => Promise.resolve(root?.metadata.resourceVersion === version),
    });
    if (!written) throw new StoreError('Conflict', `ConfigMap ${keyOf(owner)} has another writer`);
    for (const pointer of pointersOf(before.filter((entry) => !after.includes(entry))))
      await this.bucket.delete(owner, pointer);
  }

  /**
   * Deletes a Stack's archive. This works even if the bucket is unreachable. The files in the bucket are encrypted with
   * keys that can be reached only through the archive's ConfigMap, so deleting that ConfigMap makes them unreadable.
   * `sweepBucket` deletes the files later.
   */
  delete(stack: Ref): Promise<void> {
    return this.blobs.delete(ownerOf(stack));
  }

  /** Like `read`, but treats a lost or damaged catalogue as empty, so that new Runs can still be archived. */
  private async readUnlessDamaged(stack: Ref): Promise<ArchivedRun[]> {
    return (await this.read(stack).catch(unlessDamaged)) ?? [];
  }
}

function ownerOf({ namespace, name }: Ref): BlobRef {
  return { namespace, name: `terrapulse-${fitName(name, STEM_LENGTH)}-runs`, visibility: 'readable' };
}

/** This compares the catalogues' names and not the Stacks', because `find` knows only a Stack's shortened name. */
function belongsTo(stack: Ref, entry: unknown): entry is ArchivedRun {
  if (!identified.safeParse(entry).success) return false;
  const { run } = entry as ArchivedRun;
  return isFinal(run.status?.phase) && keyOf(ownerOf(stackOf(run))) === keyOf(ownerOf(stack));
}

const pointersOf = (entries: ArchivedRun[]): BucketPointer[] =>
  entries.flatMap(({ files }) => [files.log, files.plan, files.resources].flatMap((pointer) => pointer ?? []));
