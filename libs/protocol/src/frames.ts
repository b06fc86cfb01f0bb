import { createHash } from 'node:crypto';
import type { Frame } from './generated/terrapulse/agent/v1/agent';

export const FRAME_BYTES = 256 * 1024;
/** Each frame that is kept costs more than its bytes. So beyond the first few, they must be this large on average. */
const MEAN_FRAME_BYTES = 1024;
const SMALL_FRAMES = 1024;

export class TransferError extends Error {
  override readonly name = 'TransferError';
  readonly kind: 'incomplete' | 'too-large';

  constructor(kind: TransferError['kind'], message: string) {
    super(message);
    this.kind = kind;
  }
}

/** Cuts content into frames. `undefined` is sent as an explicit "there is nothing". */
export function* toFrames(content: Buffer | undefined): Generator<Frame> {
  const hash = createHash('sha256');
  for (let start = 0; content && start < content.length; start += FRAME_BYTES) {
    const data = content.subarray(start, start + FRAME_BYTES);
    hash.update(data);
    yield { content: { $case: 'data', value: data } };
  }
  const trailer = { size: content?.length ?? 0, sha256: hash.digest(), absent: content === undefined };
  yield { content: { $case: 'trailer', value: trailer } };
}

/** Joins frames again. A dead peer looks like a stream that ended, so only a matching trailer counts as the end. */
export class FrameAssembler {
  private readonly maxBytes: number;
  private readonly hash = createHash('sha256');
  private readonly pieces: Buffer[] = [];
  private size = 0;
  private frames = 0;
  private trailer: { absent: boolean } | undefined;

  constructor(maxBytes = Infinity) {
    this.maxBytes = maxBytes;
  }

  add(frame: Frame | undefined): void {
    if (this.trailer) throw new TransferError('incomplete', 'the transfer went on after its trailer');
    if (++this.frames > SMALL_FRAMES + this.size / MEAN_FRAME_BYTES)
      throw new TransferError('incomplete', `the transfer has ${this.frames} frames for only ${this.size} bytes`);
    const content = frame?.content;
    if (content?.$case === 'data') {
      this.size += content.value.length;
      if (this.size > this.maxBytes) throw new TransferError('too-large', `it is larger than ${this.maxBytes} bytes`);
      this.hash.update(content.value);
      this.pieces.push(content.value);
    } else if (content?.$case === 'trailer') {
      const { size, sha256, absent } = content.value;
      if (size !== this.size || !this.hash.digest().equals(sha256)) {
        throw new TransferError('incomplete', `the ${this.size} bytes received are not the ${size} that were sent`);
      }
      if (absent && size > 0) throw new TransferError('incomplete', 'the transfer has content, and says it has none');
      this.trailer = { absent };
    }
  }

  finish(): Buffer | undefined {
    const pieces = this.finishInPieces();
    return pieces && Buffer.concat(pieces);
  }

  /** For a caller that cannot stop for as long as joining them takes. */
  finishInPieces(): Buffer[] | undefined {
    if (!this.trailer) throw new TransferError('incomplete', `the transfer broke off after ${this.size} bytes`);
    return this.trailer.absent ? undefined : this.pieces;
  }
}
