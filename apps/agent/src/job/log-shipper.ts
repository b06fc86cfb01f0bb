import { FRAME_BYTES } from '@terrapulse/protocol';
import type { Transfers } from '../connection/transfers';
import { pause } from '../waiting';

/** Each append is a write to the store. */
const INTERVAL_MS = 1000;
const MAX_UNSENT_BYTES = 16 * 1024 * 1024;
/** Trouble with the log never holds a job up for longer than this. */
const FLUSH_TIMEOUT_MS = 10_000;

/** Sends a job's log in batches. What cannot be sent yet is kept, up to a bound. */
export class LogShipper {
  private readonly transfers: Transfers;
  private readonly jobId: string;
  private readonly closing = new AbortController();
  private readonly abandoned = new AbortController();
  private offset: number;
  private unsent: Buffer[] = [];
  private unsentBytes = 0;
  private droppedLines = 0;
  private shipping: Promise<void> = Promise.resolve();

  constructor(transfers: Transfers, jobId: string, offset: number) {
    this.transfers = transfers;
    this.jobId = jobId;
    this.offset = offset;
  }

  start(): void {
    this.shipping = this.ship().catch(() => undefined);
  }

  write(text: string): void {
    if (this.unsentBytes > MAX_UNSENT_BYTES) this.droppedLines++;
    else this.queue(`${text}\n`);
  }

  /** Sends the rest. The time limit runs only while there is a connection, so an outage costs no lines. */
  async close(released: AbortSignal): Promise<void> {
    this.closing.abort();
    let stalledMs = 0;
    let lastOffset = this.offset;
    const watchdog = setInterval(() => {
      stalledMs = this.transfers.connected && this.offset === lastOffset ? stalledMs + 100 : 0;
      lastOffset = this.offset;
      if (released.aborted || stalledMs > FLUSH_TIMEOUT_MS) this.abandoned.abort();
    }, 100);
    await this.shipping;
    clearInterval(watchdog);
  }

  private queue(text: string): void {
    const bytes = Buffer.from(text);
    this.unsent.push(bytes);
    this.unsentBytes += bytes.length;
  }

  private async ship(): Promise<void> {
    const transfer = { jobId: this.jobId, signal: this.abandoned.signal };
    do {
      await pause(INTERVAL_MS, this.closing.signal);
      let batch = Buffer.concat(this.unsent);
      this.unsent = [];
      while (batch.length > 0) {
        const size = await this.transfers.append(transfer, this.offset, batch.subarray(0, FRAME_BYTES));
        // A log that has shrunk was deleted by someone. We carry on from its new end.
        const stored = Math.min(Math.max(size - this.offset, 0), batch.length);
        this.offset = size;
        this.unsentBytes -= stored;
        batch = batch.subarray(stored);
      }
      if (this.droppedLines > 0) this.queue(`[${this.droppedLines} lines came faster than they could be stored]\n`);
      this.droppedLines = 0;
    } while (!this.closing.signal.aborted || this.unsentBytes > 0);
  }
}
