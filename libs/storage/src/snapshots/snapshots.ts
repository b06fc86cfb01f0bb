import {
  fitName,
  GROUP,
  keyOf,
  RUN_LABEL,
  stackOf,
  STORED_BYTES_ANNOTATION,
  type Ref,
  type Run,
} from '@terrapulse/api';
import { KeyedSemaphore } from '@terrapulse/controller';
import { FORMAT_ANNOTATION, FORMATS, SECRETS, type Store } from '@terrapulse/platform';
import { MIB } from '@terrapulse/text';
import { bytesOf, measure, type BlobRef, type Blobs, type Content, type PutOptions } from '../artifacts';
import { afterFirstLine, firstLineOf } from '../first-line';
import type { StorageBudget } from '../storage-budget';
import { migrateHeaderV1, type SnapshotHeaderV1 } from './header-v1';
import type { NewSnapshot, Snapshot, SnapshotHeader } from './snapshot';
import { SOURCE_LABEL, sourceIdOf, StoredSources } from './stored-sources';

/**
 * An annotation that gives the start time of the Run that wrote a Secret. It is set on Secrets that belong to a Stack
 * and that later Runs overwrite, such as the Secret with the Stack's outputs.
 */
export const RUN_STARTED_ANNOTATION = `${GROUP}/run-started`;
/**
 * A source archive up to this size is stored inside each snapshot (the frozen copy of a Run's inputs), because a
 * separate Secret for the archive would take more room.
 */
const EMBEDDED_SOURCE_BYTES = 32 * 1024;
/**
 * The limits on the total size and number of snapshots that are kept only in memory. A snapshot that would exceed a
 * limit is written to the Store instead.
 */
const MAX_IN_MEMORY = { bytes: 16 * MIB, count: 256 };
/**
 * How many snapshots of one namespace are written at once. One git commit can start Runs for hundreds of Stacks, each
 * with its own snapshot, and the requests of other namespaces must not queue behind them.
 */
const WRITES_IN_NAMESPACE = 4;

/**
 * The first line of a stored snapshot, as JSON. The source archive follows this line, unless `sourceId` is set. The
 * source is then stored separately, under that id.
 */
type FirstLine = (SnapshotHeader | SnapshotHeaderV1) & { sourceId?: string };

/**
 * Stores the files of a Run that contain secrets: its snapshot (the frozen copy of its inputs), its saved plan, and the
 * plan's JSON for Policies. None has an owner reference, so Kubernetes does not delete them with the Run. Call `delete` for that.
 */
export class Snapshots {
  readonly sources: StoredSources;
  private readonly store: Store;
  private readonly blobs: Blobs;
  private readonly budget: StorageBudget | undefined;
  private readonly writes = new KeyedSemaphore(WRITES_IN_NAMESPACE);
  private readonly inMemory = new Map<string, NewSnapshot & { bytes: number }>();

  constructor(store: Store, blobs: Blobs, budget?: StorageBudget) {
    this.store = store;
    this.blobs = blobs;
    this.budget = budget;
    this.sources = new StoredSources(store, blobs, budget);
  }

  /** Stores a Run's snapshot, and closes its source. The Run itself need not exist yet. */
  async put(run: Ref, snapshot: NewSnapshot): Promise<void> {
    try {
      await this.write(run, snapshot);
    } finally {
      snapshot.source.close?.();
    }
  }

  /**
   * Keeps a snapshot in memory, and stores it only if its Run saves a plan. This suits a drift check, which usually
   * finds nothing to apply. If this process ends and the snapshot is lost, the check can be started again.
   */
  async putInMemory(run: Ref, snapshot: NewSnapshot): Promise<void> {
    this.dropFromMemory(run);
    const bytes = JSON.stringify(snapshot.header).length + Math.min(snapshot.source.size, 256 * 1024);
    const total = [...this.inMemory.values()].reduce((sum, other) => sum + other.bytes, bytes);
    if (total > MAX_IN_MEMORY.bytes || this.inMemory.size >= MAX_IN_MEMORY.count) return this.put(run, snapshot);
    this.inMemory.set(keyOf(run), { ...snapshot, bytes });
  }

  async get(run: Ref): Promise<Snapshot | undefined> {
    const unstored = this.inMemory.get(keyOf(run));
    if (unstored) return { header: unstored.header, openSource: () => Promise.resolve(unstored.source) };
    return this.read(fileOf(run, 'snapshot'));
  }

  /** Resolves to true if the Run's snapshot is in memory or stored. */
  async has(run: Ref): Promise<boolean> {
    return this.inMemory.has(keyOf(run)) || (await this.store.get(SECRETS, fileOf(run, 'snapshot'))) !== undefined;
  }

  async putPlan(run: Ref, archive: Content): Promise<void> {
    const unstored = this.inMemory.get(keyOf(run));
    if (unstored) await this.write(run, unstored);
    this.dropFromMemory(run);
    await this.putWithinBudget(run, 'plan', archive);
  }

  openPlan(run: Ref): Promise<Content | undefined> {
    return this.blobs.open(fileOf(run, 'plan'));
  }

  /** Stores what a runner uploaded to SLOT_POLICY_INPUT, which is gzipped already. */
  putPolicyInput(run: Ref, packed: Content): Promise<void> {
    return this.putWithinBudget(run, 'policy-input', packed);
  }

  openPolicyInput(run: Ref): Promise<Content | undefined> {
    return this.blobs.open(fileOf(run, 'policy-input'));
  }

  /** Deletes a Run's files. They contain secrets, and are of no use once the Run has ended. */
  async delete(run: Ref): Promise<void> {
    this.dropFromMemory(run);
    await Promise.all(['snapshot', 'plan', 'policy-input'].map((suffix) => this.blobs.delete(fileOf(run, suffix))));
  }

  /**
   * Forgets all snapshots that are only in memory, and empties the source cache. Call it when this control plane stops
   * being the leader.
   */
  clearMemory(): void {
    this.sources.cache.clear();
    for (const { source } of this.inMemory.values()) source.close?.();
    this.inMemory.clear();
  }

  /**
   * Keeps a copy of the snapshot that a Run applied, unless the snapshot of a later Run is already kept. If the Stack
   * is later deleted, its resources are destroyed using this copy, because a Stack's source and inputs are often
   * deleted together with the Stack.
   */
  async keep(run: Run): Promise<void> {
    const ref = fileOf(run.metadata, 'snapshot');
    const [head, content] = await Promise.all([this.store.get(SECRETS, ref), this.blobs.open(ref)]);
    if (!content) return;
    const startedAt = run.status?.startedAt ?? '';
    // Set the source label and the format even if they are empty, to overwrite the values of any earlier copy.
    const meta = metadataOf({
      sourceId: head?.metadata.labels?.[SOURCE_LABEL] ?? '',
      format: head?.metadata.annotations?.[FORMAT_ANNOTATION] ?? '',
      bytes: content.size,
    });
    await this.blobs.put(keptOf(stackOf(run)), content, {
      labels: meta.labels,
      annotations: { ...meta.annotations, [RUN_STARTED_ANNOTATION]: startedAt },
      allow: (kept) => Promise.resolve((kept?.metadata.annotations?.[RUN_STARTED_ANNOTATION] ?? '') < startedAt),
    });
  }

  getKept(stack: Ref): Promise<Snapshot | undefined> {
    return this.read(keptOf(stack));
  }

  /** Returns an id that changes whenever the kept snapshot is replaced, or undefined if no snapshot is kept. */
  async keptId(stack: Ref): Promise<string | undefined> {
    return (await this.store.get(SECRETS, keptOf(stack)))?.metadata.annotations?.[RUN_STARTED_ANNOTATION];
  }

  deleteKept(stack: Ref): Promise<void> {
    return this.blobs.delete(keptOf(stack));
  }

  /** Forgets the Run's snapshot if it is only in memory. */
  dropFromMemory(run: Ref): void {
    this.inMemory.get(keyOf(run))?.source.close?.();
    this.inMemory.delete(keyOf(run));
  }

  private async putWithinBudget(run: Ref, suffix: string, content: Content): Promise<void> {
    const bytes = this.blobs.hasBucket ? 0 : content.size;
    const write = (): Promise<boolean> =>
      this.blobs.put(fileOf(run, suffix), content, {
        bucket: 'required',
        labels: { [RUN_LABEL]: run.name },
        annotations: { [STORED_BYTES_ANNOTATION]: String(bytes) },
      });
    await (this.budget ? this.budget.withRoom('plans', run.namespace, bytes, write) : write());
  }

  private async write(run: Ref, { header, source }: NewSnapshot): Promise<void> {
    const store = (line: FirstLine, rest: Buffer[]): Promise<boolean> => {
      const content = Buffer.concat([Buffer.from(`${JSON.stringify(line)}\n`), ...rest]);
      // Mark the snapshot with the current format version, so that release 0.1.0 of Terrapulse refuses to read it after
      // a downgrade. That release does not know the header's `settings`, and would otherwise plan without them.
      const format = String(FORMATS.content);
      const { labels, annotations } = metadataOf({ sourceId: line.sourceId, format, bytes: content.length });
      const meta = { labels: { ...labels, [RUN_LABEL]: run.name }, annotations };
      return this.writes.run(run.namespace, undefined, () => this.blobs.put(fileOf(run, 'snapshot'), content, meta));
    };
    if (source.size <= EMBEDDED_SOURCE_BYTES) await store(header, [await bytesOf(source)]);
    else
      await this.sources.storeAndRefer(run.namespace, source, () =>
        store({ ...header, sourceId: sourceIdOf(source) }, []),
      );
  }

  private async read(ref: BlobRef): Promise<Snapshot | undefined> {
    const content = await this.blobs.open(ref);
    if (!content) return undefined;
    const line = await firstLineOf(content);
    const { sourceId, ...header } = JSON.parse(line.toString()) as FirstLine;
    const openSource = (): Promise<Content | undefined> =>
      sourceId === undefined
        ? measure(() => afterFirstLine(line, content))
        : this.sources.open(ref.namespace, sourceId);
    return { header: 'settings' in header ? header : migrateHeaderV1(header), openSource };
  }
}

/** Returns the labels and annotations of a snapshot's Secret. An empty `format` removes that annotation. */
function metadataOf({
  sourceId,
  format,
  bytes,
}: {
  sourceId?: string;
  format: string;
  bytes: number;
}): Pick<PutOptions, 'labels' | 'annotations'> {
  return {
    labels: sourceId === undefined ? {} : { [SOURCE_LABEL]: sourceId },
    annotations: { [STORED_BYTES_ANNOTATION]: String(bytes), [FORMAT_ANNOTATION]: format },
  };
}

const keptOf = (stack: Ref): BlobRef => fileOf(stack, 'applied');

export function fileOf({ namespace, name }: Ref, suffix: string): BlobRef {
  return { namespace, name: `terrapulse-${fitName(name)}-${suffix}`, visibility: 'secret' };
}
