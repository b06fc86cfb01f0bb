import {
  fitName,
  isFinal,
  ownerReferenceTo,
  planDigest,
  type PlanDigestItem,
  RUN_LABEL,
  afterRunnerLoss,
  type ResourceItem,
  type ResourceList,
  type Run,
} from '@terrapulse/api';
import type { Store } from '@terrapulse/platform';
import { MIB, resourceName } from '@terrapulse/text';
import {
  Blobs,
  bytesOf,
  contentOf,
  unlessDamaged,
  type BlobRef,
  type BucketReader,
  type Content,
  type PutOptions,
} from '../artifacts';
import { decompress, decompressed, withCompressed } from '../compression';
import { RunArchive, type ArchivedFile, type ArchivedRun } from './run-archive';
import { RunLog, type LogPiece } from './run-log';

/**
 * The limit on a stored file's unpacked size. It is checked on every read, because anyone who can write in the
 * namespace can replace a file after it was uploaded.
 */
export const MAX_TEXT_BYTES = 384 * MIB;

const BLOBS = ['plan', 'resources'] as const;
type Blob = (typeof BLOBS)[number] | 'digest';

/**
 * The files of a Run that a user can read without access to Secrets: its log, its readable plan, its list of resources,
 * and its journal (the record of each resource change that an apply began or finished). Each file is in a ConfigMap, or
 * a ConfigMap points to it. When an ended Run is archived in the bucket, all its files except the journal move to the
 * archive.
 */
export class ReadableFiles {
  readonly archive: RunArchive;
  private readonly store: Store;
  private readonly bucket: BucketReader | undefined;
  private readonly blobs: Blobs;

  constructor(store: Store, bucket?: BucketReader) {
    this.store = store;
    this.bucket = bucket;
    this.blobs = new Blobs(store, bucket);
    this.archive = new RunArchive(store, bucket);
  }

  log(run: Run): RunLog {
    return new RunLog(this.store, run, 'log', this.bucket);
  }

  /**
   * Returns the Run's journal. The journal is never stored in the bucket, so that recovering from a killed apply does
   * not depend on the bucket.
   */
  journal(run: Run): RunLog {
    return new RunLog(this.store, run, 'journal');
  }

  /** Streams a Run's log from the offset `from`. The log of an archived Run is read from the archive. */
  async *readLog(run: Run, from = 0): AsyncGenerator<LogPiece> {
    const log = this.log(run);
    const isGone = isFinal(run.status?.phase) && (await log.size()) === 0;
    const packed = isGone ? await this.archive.open(run, 'log') : undefined;
    yield* packed ? unpackedFrom(packed, from) : log.read(from);
  }

  putPlan(run: Run, text: Content): Promise<void> {
    return this.put(run, 'plan', text, 'preferred');
  }

  async getPlan(run: Run): Promise<string | undefined> {
    return (await this.get(run, 'plan'))?.toString();
  }

  async putPlanDigest(run: Run, items: PlanDigestItem[]): Promise<void> {
    await this.put(run, 'digest', await contentOf(Buffer.from(JSON.stringify(items))));
  }

  /** Returns undefined if the Run has stored no digest of its plan. A digest is not archived with its Run. */
  async getPlanDigest(run: Run): Promise<PlanDigestItem[] | undefined> {
    const packed = await this.blobs.get(refOf(run, 'digest'));
    return packed && planDigest.parse(JSON.parse((await decompress(packed, MAX_TEXT_BYTES)).toString()));
  }

  /**
   * Stores the full list of an apply's resources. The list is rewritten often during the apply. It is not put in the
   * bucket, because an outage of the bucket would delay each of those writes.
   */
  async putResources(run: Run, list: ResourceList): Promise<void> {
    await this.put(run, 'resources', await contentOf(Buffer.from(JSON.stringify(list))));
  }

  /**
   * Returns all the resources of a Run's apply, with secrets masked. The Run's status has room for only a sample of the
   * resources, so the runner uploads the full list separately. If there is no full list, this returns the sample.
   */
  async getResources(run: Run): Promise<ResourceItem[]> {
    const { total = 0, items: sample = [] } = run.status?.resources ?? {};
    const text = sample.length < total ? await this.get(run, 'resources') : undefined;
    if (text === undefined) return sample;
    const { final, items } = JSON.parse(text.toString()) as ResourceList;
    if (final) return items;
    // During an apply the stored list is some seconds behind the status, so prefer the status's entries.
    const newer = new Map(sample.map((item) => [resourceName(item), item]));
    // If instance keys contain secrets, masking can give several resources the same name, such as `a.b["***"]`. Those
    // resources cannot be matched to the status's entries, so the stored entries are used for them.
    const seen = new Set<string>();
    for (const name of items.map(resourceName)) {
      if (seen.has(name)) newer.delete(name);
      seen.add(name);
    }
    const hasEnded = isFinal(run.status?.phase);
    return items.map((item) => newer.get(resourceName(item)) ?? (hasEnded ? afterRunnerLoss(item) : item));
  }

  /** Estimates how many bytes an ended Run's files take in the Store, not counting its journal. */
  async storedBytes(run: Run): Promise<number> {
    const { plan, resources } = run.status ?? {};
    const sizes = await Promise.all([
      this.log(run).storedBytes(),
      plan ? this.blobs.storedBytes(refOf(run, 'plan')) : 0,
      plan?.fingerprint ? this.blobs.storedBytes(refOf(run, 'digest')) : 0,
      resources && resources.items.length < resources.total ? this.blobs.storedBytes(refOf(run, 'resources')) : 0,
    ]);
    return sizes.reduce((sum, size) => sum + size);
  }

  /**
   * Copies an ended Run's files to the bucket, leaving out any damaged file. Returns the Run's entry for the archive,
   * which the caller must add with `archive.change`.
   */
  async copyToArchive(run: Run): Promise<ArchivedRun> {
    const log = this.log(run);
    async function* stream(): AsyncGenerator<Buffer> {
      for await (const { bytes } of log.read()) yield bytes;
    }
    const files: ArchivedRun['files'] = {
      log: await withCompressed({ stream }, (packed) => this.archive.write(run, packed)).catch(unlessDamaged),
    };
    for (const file of BLOBS) {
      const packed = await this.blobs.open(refOf(run, file)).catch(unlessDamaged);
      if (packed) files[file] = await this.archive.write(run, packed).catch(unlessDamaged);
    }
    return { run, files };
  }

  async delete(run: Run): Promise<void> {
    const blobs = [...BLOBS, 'digest' as const].map((file) => this.blobs.delete(refOf(run, file)));
    await Promise.all([this.log(run).delete(), this.journal(run).delete(), ...blobs]);
  }

  private async put(run: Run, file: Blob, text: Content, bucket?: PutOptions['bucket']): Promise<void> {
    const meta = { labels: { [RUN_LABEL]: run.metadata.name }, ownerReferences: [ownerReferenceTo(run)] };
    await withCompressed(text, (packed) => this.blobs.put(refOf(run, file), packed, { ...meta, bucket }));
  }

  private async get(run: Run, file: Blob & ArchivedFile): Promise<Buffer | undefined> {
    const packed = await this.blobs.get(refOf(run, file));
    if (packed) return decompress(packed, MAX_TEXT_BYTES);
    return isFinal(run.status?.phase) ? unpacked(await this.archive.open(run, file)) : undefined;
  }
}

/**
 * Unpacks a log piece by piece. The packed bytes are read first, because damage shows only at their end, and the reader
 * may stop before that.
 */
async function* unpackedFrom(packed: Content, from: number): AsyncGenerator<LogPiece> {
  let next = 0;
  for await (const piece of decompressed(await contentOf(await bytesOf(packed)), MAX_TEXT_BYTES)) {
    const bytes = piece.subarray(Math.max(0, from - next));
    next += piece.length;
    if (bytes.length > 0) yield { bytes, next };
  }
}

async function unpacked(packed: Content | undefined): Promise<Buffer | undefined> {
  return packed && decompress(await bytesOf(packed), MAX_TEXT_BYTES);
}

/**
 * Returns where a Run's file is stored. The name includes the uid, so that a Run cannot find the files of an earlier
 * Run with the same name.
 */
function refOf({ metadata: { namespace, name, uid } }: Run, file: Blob): BlobRef {
  return { namespace, name: `terrapulse-${fitName(name)}-${uid.slice(0, 6)}-${file}`, visibility: 'readable' };
}
