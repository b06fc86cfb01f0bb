import { fitName, GROUP, ownerReferenceTo, RUN_LABEL, type Ref, type Run } from '@terrapulse/api';
import { CONFIG_MAPS, type ConfigMap } from './core-types';
import { refusingNewer } from './formats';
import { retryOnConflict, type Store } from './store';

const SEGMENT_BYTES = 256 * 1024;
/** How many whole segments are kept at each end: 4 MiB. */
const KEPT_SEGMENTS = 16;
/** On the first segment, so that the end can be found without listing. */
const LAST_SEGMENT = `${GROUP}/last-segment`;

export interface LogPiece {
  bytes: Buffer;
  /** The offset to read from next. */
  next: number;
}

/** A Run's log or journal, in ConfigMaps that each hold a fixed range of offsets. The middle of a long one is dropped. */
export class RunLog {
  private readonly store: Store;
  private readonly run: Run;
  private readonly stream: string;

  constructor(store: Store, run: Run, stream: 'log' | 'journal' = 'log') {
    this.store = refusingNewer(store);
    this.run = run;
    this.stream = stream;
  }

  async size(): Promise<number> {
    const { index, segment } = await this.end();
    return index * SEGMENT_BYTES + bytesOf(segment).length;
  }

  /** About how much of the store it takes. */
  async storedBytes(): Promise<number> {
    return Math.min(await this.size(), (2 * KEPT_SEGMENTS + 1) * SEGMENT_BYTES);
  }

  /** Stores the part of `bytes` that is new, unless that would leave a gap. Returns the log's size. */
  append(offset: number, bytes: Buffer): Promise<number> {
    return retryOnConflict(async () => {
      let { index, segment } = await this.end();
      for (;;) {
        const held = bytesOf(segment);
        const size = index * SEGMENT_BYTES + held.length;
        if (offset > size || offset + bytes.length <= size) return size;
        if (held.length === SEGMENT_BYTES) {
          await this.moveEndTo(++index);
          segment = undefined;
        } else {
          const fresh = bytes.subarray(size - offset, size - offset + SEGMENT_BYTES - held.length);
          segment = await this.write(index, segment, Buffer.concat([held, fresh]));
        }
      }
    });
  }

  async *read(from = 0): AsyncGenerator<LogPiece> {
    const last = lastIndexIn(await this.segment(0));
    for (let index = Math.floor(from / SEGMENT_BYTES); index <= last; index++) {
      const start = Math.max(from, index * SEGMENT_BYTES);
      const segment = await this.segment(index);
      if (!segment && index < last) {
        index = Math.max(index, last - KEPT_SEGMENTS - 1);
        const next = (index + 1) * SEGMENT_BYTES;
        yield { bytes: Buffer.from(`\n[${next - start} bytes of this log were not kept]\n`), next };
      } else {
        const bytes = bytesOf(segment).subarray(start - index * SEGMENT_BYTES);
        if (bytes.length > 0) yield { bytes, next: start + bytes.length };
      }
    }
  }

  async delete(): Promise<void> {
    const last = lastIndexIn(await this.segment(0));
    const kept = Array.from({ length: KEPT_SEGMENTS + 1 }, (_, n) => [n, last - n]).flat();
    // The first segment goes last, because it says where the others are.
    for (const index of [...new Set(kept)].filter((n) => n >= 0 && n <= last).sort((a, b) => b - a)) {
      await this.store.delete(CONFIG_MAPS, this.ref(index));
    }
  }

  private async end(): Promise<{ index: number; segment: ConfigMap | undefined }> {
    const first = await this.segment(0);
    const index = lastIndexIn(first);
    return { index, segment: index === 0 ? first : await this.segment(index) };
  }

  private async moveEndTo(index: number): Promise<void> {
    const dropped = index - KEPT_SEGMENTS - 1;
    if (dropped >= KEPT_SEGMENTS) await this.store.delete(CONFIG_MAPS, this.ref(dropped));
    const first = (await this.segment(0)) ?? (await this.write(0, undefined, Buffer.alloc(0)));
    const annotations = { ...first.metadata.annotations, [LAST_SEGMENT]: String(index) };
    await this.store.update(CONFIG_MAPS, { ...first, metadata: { ...first.metadata, annotations } });
  }

  private write(index: number, existing: ConfigMap | undefined, bytes: Buffer): Promise<ConfigMap> {
    // Binary, because a segment may end in the middle of a character.
    const binaryData = { log: bytes.toString('base64') };
    if (existing) return this.store.update(CONFIG_MAPS, { ...existing, binaryData });
    const labels = { [RUN_LABEL]: this.run.metadata.name };
    const metadata = { ...this.ref(index), labels, ownerReferences: [ownerReferenceTo(this.run)] };
    return this.store.create(CONFIG_MAPS, { metadata, binaryData });
  }

  private segment(index: number): Promise<ConfigMap | undefined> {
    return this.store.get(CONFIG_MAPS, this.ref(index));
  }

  private ref(index: number): Ref {
    const { namespace, name, uid } = this.run.metadata;
    return { namespace, name: `terrapulse-${fitName(name)}-${uid.slice(0, 6)}-${this.stream}-${index}` };
  }
}

function bytesOf(segment: ConfigMap | undefined): Buffer {
  return Buffer.from(segment?.binaryData?.['log'] ?? '', 'base64');
}

function lastIndexIn(first: ConfigMap | undefined): number {
  return Number(/^[0-9]{1,9}$/.exec(first?.metadata.annotations?.[LAST_SEGMENT] ?? '')?.[0] ?? 0);
}
