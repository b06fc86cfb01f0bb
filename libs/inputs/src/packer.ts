import { FailureError, formatBytes, type Failure } from '@terrapulse/api';
import { pack } from './archive';
import type { SourceVersion } from './source';

export interface Packed {
  archive: Buffer;
  /** For each Run that gets this archive. */
  warnings: string[];
}

/** Packs one source at a time, because each archive is held in memory. */
export class Packer {
  private readonly maxBytes: number;
  private readonly refused = new WeakMap<SourceVersion, Failure>();
  /** The versions that were too large with their automatic `.git`. */
  private readonly withoutHistory = new WeakSet<SourceVersion>();
  /** Stacks that ask while a version is being packed share the result. */
  private readonly underWay = new Map<SourceVersion, Promise<Packed>>();
  private queue: Promise<unknown> = Promise.resolve();

  constructor(maxBytes: number) {
    this.maxBytes = maxBytes;
  }

  /** Why this version was found too large, so that it is not packed again to find out. */
  refusalOf(version: SourceVersion): Failure | undefined {
    return this.refused.get(version);
  }

  pack(version: SourceVersion): Promise<Packed> {
    const known = this.underWay.get(version);
    if (known) return known;
    const packed = this.queue.then(() => this.packNow(version)).finally(() => this.underWay.delete(version));
    this.underWay.set(version, packed);
    this.queue = packed.then(
      () => undefined,
      () => undefined,
    );
    return packed;
  }

  private async packNow(version: SourceVersion): Promise<Packed> {
    const whole = this.withoutHistory.has(version) ? undefined : await pack(version.readAll(), this.maxBytes);
    if (whole) return { archive: whole, warnings: [] };
    const files = version.readWithoutHistory && (await pack(version.readWithoutHistory(), this.maxBytes));
    if (files) {
      this.withoutHistory.add(version);
      const warning = `The workspace has no .git, because the source and its history together hold more than ${formatBytes(this.maxBytes)} when compressed. Raise the limit packedSourceBytes if the module runs git, or else set spec.source.git.history to false.`;
      return { archive: files, warnings: [warning] };
    }
    const error = new FailureError('LimitExceeded', {
      stage: 'source',
      message: `The source holds more than ${formatBytes(this.maxBytes)} when compressed, which is too much to keep a copy of for a Run.`,
      hint: 'Leave large files out of the source, or raise the limit packedSourceBytes.',
    });
    this.refused.set(version, error.failure);
    throw error;
  }
}
