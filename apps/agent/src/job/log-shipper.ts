import { FRAME_BYTES } from '@terrapulse/protocol';
import type { Transfer, Transfers } from '../connection/transfers';
import { pause } from '../waiting';

/** Each append is a write to the store. */
const INTERVAL_MS = 1000;
const MAX_UNSENT_BYTES = 16 * 1024 * 1024;
/** Trouble with the log never holds a job up for longer than this. */
const FLUSH_TIMEOUT_MS = 10_000;

export interface ShipperOptions {
  transfers: Transfers;
  job: Omit<Transfer, 'signal'>;
  journal: boolean;
  offset: number;
}

/** Sends a job's log, or its journal, in batches. What cannot be sent yet is kept, up to a bound. */
export class LogShipper {
  private readonly options: ShipperOptions;
  private closing = false;
  private hurrying = new AbortController();
  private readonly abandoned = new AbortController();
  private offset: number;
  private unsent: Buffer[] = [];
  private unsentBytes = 0;
  private droppedLines = 0;
  private shipping: Promise<void> = Promise.resolve();

  constructor(options: ShipperOptions) {
    this.options = options;
    this.offset = options.offset;
  }

  /** Where the next line will be stored. */
  get position(): number {
    return this.offset + this.unsentBytes;
  }

  start(): void {
    this.shipping = this.ship().catch(() => undefined);
  }

  write(text: string): void {
    if (this.unsentBytes > MAX_UNSENT_BYTES) this.droppedLines++;
    else this.queue(`${text}\n`);
  }

  /** Sends what there is now, so that the end of the job need not wait for it. */
  hurry(): void {
    this.hurrying.abort();
  }

  /** Sends the rest. The time limit runs only while there is a connection, so an outage costs no lines. */
  async close(released: AbortSignal): Promise<void> {
    this.closing = true;
    this.hurry();
    let stalledMs = 0;
    let lastOffset = this.offset;
    const watchdog = setInterval(() => {
      stalledMs = this.options.transfers.address !== undefined && this.offset === lastOffset ? stalledMs + 100 : 0;
      lastOffset = this.offset;
      if (released.aborted || stalledMs > FLUSH_TIMEOUT_MS) this.abandoned.abort();
    }, 100);
    await this.shipping;
    clearInterval(watchdog);
  }

  /** Stops without sending the rest. */
  async drop(): Promise<void> {
    this.abandoned.abort();
    this.closing = true;
    this.hurry();
    await this.shipping;
  }

  private queue(text: string): void {
    const bytes = Buffer.from(text);
    this.unsent.push(bytes);
    this.unsentBytes += bytes.length;
  }

  private async ship(): Promise<void> {
    const { transfers, job, journal } = this.options;
    const transfer = { ...job, signal: this.abandoned.signal };
    do {
      await pause(INTERVAL_MS, this.hurrying.signal);
      if (!this.closing) this.hurrying = new AbortController();
      let batch = Buffer.concat(this.unsent);
      this.unsent = [];
      while (batch.length > 0) {
        const size = await transfers.append(transfer, {
          journal,
          offset: this.offset,
          data: batch.subarray(0, FRAME_BYTES),
        });
        // A log that has shrunk was deleted by someone. We carry on from its new end.
        // One that is ahead got these lines before this agent was restarted.
        const stored = Math.min(Math.max(size - this.offset, 0), batch.length);
        this.offset = Math.min(size, this.offset + stored);
        this.unsentBytes -= stored;
        batch = batch.subarray(stored);
      }
      if (this.droppedLines > 0) this.queue(`[${this.droppedLines} lines came faster than they could be stored]\n`);
      this.droppedLines = 0;
    } while (!this.closing || this.unsentBytes > 0);
  }
}
