import { fitName, GROUP, type Ref } from '@terrapulse/api';
import { CONFIG_MAPS, refusingNewer, retryOnConflict, type ConfigMap, type Store } from '@terrapulse/platform';
import {
  Blobs,
  compress,
  contentOf,
  decompress,
  isWritable,
  type BlobRef,
  type BucketReader,
} from '@terrapulse/storage';
import { MIB } from '@terrapulse/text';
import { parseRecord } from '../json';
import { historyEntry, type HistoryEntry } from './entry';

/** A Stack's record of past applies is stored in pages. This label marks the ConfigMap with the newest page. */
export const RECORD_LABEL = `${GROUP}/history`;
const STACK_ANNOTATION = `${GROUP}/history-of`;
/**
 * Full pages are numbered in sequence. This annotation on the newest page gives their range as `<first>-<next>`:
 * `first` is the oldest full page that is still kept, and `next` is the number that the next full page will get.
 */
const PAGES_ANNOTATION = `${GROUP}/pages`;
const KEY = 'history.jsonl';
/** Pages are small because adding an entry rewrites the whole newest page. */
const PAGE_ENTRIES = 32;
/** How many full pages are kept if no S3 bucket is configured: 512 entries, or 16 months of daily applies. */
const KEPT_PAGES = 16;
const MAX_PAGES = 100_000;
/**
 * The schema of a stored entry. It keeps unknown fields, so that rewriting a page does not drop fields that a newer
 * release of Terrapulse has added.
 */
const storedEntry = historyEntry.loose();

/**
 * The record of who applied what to a Stack, and who edited its state. It is stored in ConfigMaps, so that users who
 * may not read Secrets can read it. The ConfigMaps have no owner reference, so the record outlives the Stack. One
 * ConfigMap has the newest entries as JSON lines. Older entries are in numbered, compressed pages.
 */
export class ApplyRecord {
  private readonly store: Store;
  private readonly blobs: Blobs;
  private readonly bucket: BucketReader | undefined;

  constructor(store: Store, bucket: BucketReader | undefined) {
    this.store = refusingNewer(store);
    this.blobs = new Blobs(store, bucket);
    this.bucket = bucket;
  }

  /** Whether the Stack has applied this plan successfully. */
  async hasApplied(stack: Ref, planId: string): Promise<boolean> {
    for await (const page of this.read(stack))
      if (page.some((entry) => entry.planId === planId && entry.outcome === 'Succeeded')) return true;
    return false;
  }

  /**
   * Yields the entries one page at a time, so that a reader can stop early. The newest page comes first. Within a page,
   * entries are in the order in which they were added.
   */
  async *read(stack: Ref): AsyncGenerator<HistoryEntry[]> {
    const head = await this.store.get(CONFIG_MAPS, pageRef(stack));
    yield entriesIn(head?.data?.[KEY] ?? '');
    const { first, next } = pagesOf(head);
    for (let page = next - 1; page >= first; page--) {
      const packed = await this.blobs.get(pageRef(stack, page));
      if (!packed) return;
      yield entriesIn((await decompress(packed, MIB)).toString());
    }
  }

  /** Yields the newest page of every record in a namespace, including those of Stacks that have been deleted. */
  async *newestIn(namespace: string): AsyncGenerator<{ stack: Ref; entries: HistoryEntry[] }> {
    for await (const heads of this.store.scan(CONFIG_MAPS, { namespace, withLabel: RECORD_LABEL }))
      for (const { metadata, data } of heads) {
        const stack = { namespace, name: metadata.annotations?.[STACK_ANNOTATION] ?? '' };
        yield { stack, entries: entriesIn(data?.[KEY] ?? '') };
      }
  }

  /** Returns the Stacks that have a record, including Stacks that have been deleted. */
  async stacks(namespace: string | undefined): Promise<Ref[]> {
    const heads = await this.store.list(CONFIG_MAPS, { namespace, withLabel: RECORD_LABEL, metadataOnly: true });
    return heads.map(({ metadata }) => ({
      namespace: metadata.namespace,
      name: metadata.annotations?.[STACK_ANNOTATION] ?? '',
    }));
  }

  /** Appends entries. An entry whose id is already on the newest page is skipped, so the call is safe to repeat. */
  add(stack: Ref, entries: HistoryEntry[]): Promise<void> {
    return retryOnConflict(async () => {
      const head = await this.store.get(CONFIG_MAPS, pageRef(stack));
      const known = entriesIn(head?.data?.[KEY] ?? '');
      const fresh = entries.filter(({ id }) => !known.some((entry) => entry.id === id));
      if (fresh.length === 0) return;
      let { first, next } = pagesOf(head);
      const isFull = known.length >= PAGE_ENTRIES;
      if (isFull)
        await this.blobs.put(pageRef(stack, next++), await compress(Buffer.from(linesOf(known))), {
          bucket: 'preferred',
        });
      while (!this.blobs.hasBucket && next - first > KEPT_PAGES) await this.blobs.delete(pageRef(stack, first++));
      const data = { [KEY]: linesOf([...(isFull ? [] : known), ...fresh]) };
      const annotations = { [STACK_ANNOTATION]: stack.name, [PAGES_ANNOTATION]: `${first}-${next}` };
      const { namespace, name } = pageRef(stack);
      const metadata = { namespace, name, labels: { [RECORD_LABEL]: 'true' }, annotations };
      if (head) await this.store.update(CONFIG_MAPS, { ...head, metadata: { ...head.metadata, ...metadata }, data });
      else await this.store.create(CONFIG_MAPS, { metadata, data });
    });
  }

  /**
   * Deletes only the newest page. That is enough for the only use: cleaning up the temporary Stack that
   * `terrapulse doctor` creates, which never fills a page.
   */
  delete(stack: Ref): Promise<void> {
    return this.store.delete(CONFIG_MAPS, pageRef(stack));
  }

  /**
   * Copies entries to the bucket, if there is one, as plain JSON that outlives the cluster. Terrapulse never deletes
   * these copies.
   */
  async copyToBucket(stack: Ref, entries: HistoryEntry[]): Promise<void> {
    if (!isWritable(this.bucket)) return;
    for (const entry of entries) {
      const name = `${entry.startedAt}-${entry.id}`.replace(/[^\w.-]/g, '');
      const json = JSON.stringify({ namespace: stack.namespace, stack: stack.name, ...entry });
      await this.bucket.put(
        `_history/${stack.namespace}/${stack.name}/${name}.json`,
        await contentOf(Buffer.from(json)),
      );
    }
  }
}

function pageRef({ namespace, name }: Ref, page?: number): BlobRef {
  const suffix = page === undefined ? '' : `-${page}`;
  return { namespace, name: `terrapulse-${fitName(name)}-history${suffix}`, visibility: 'readable' };
}

function pagesOf(head: ConfigMap | undefined): { first: number; next: number } {
  const [, first = 0, next = 0] =
    /^(\d{1,9})-(\d{1,9})$/.exec(head?.metadata.annotations?.[PAGES_ANNOTATION] ?? '') ?? [];
  return { first: Math.max(Number(first), Number(next) - MAX_PAGES), next: Number(next) };
}

const linesOf = (entries: HistoryEntry[]): string => entries.map((entry) => `${JSON.stringify(entry)}\n`).join('');

function entriesIn(lines: string): HistoryEntry[] {
  return lines.split('\n').flatMap((line) => storedEntry.safeParse(line && parseRecord(line)).data ?? []);
}
