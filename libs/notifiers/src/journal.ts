import type { Notifier, Stack } from '@terrapulse/api';
import type { HistoryEntry } from '@terrapulse/state';
import { emptyOutbox, Outbox } from './delivery/outbox';
import type { FailedRun, Finding } from './events/stack-events';
import { Tracker } from './events/tracker';
import type { NotifiersOptions } from './options';
import { RecordFile, type NotifierRecord } from './record';

/**
 * How long changes may stay in memory while no message is sent. A crash loses none of them for good, because the next
 * leader notices the same things again. The wait keeps a busy namespace from rewriting a large record all the time.
 */
const SAVE_WITHIN_MS = 10_000;
/** The longest time between the end of an apply and our noticing it. Its id is remembered for that long. */
const APPLY_LAG_MS = 300_000;
/** Kubernetes rounds a creation time down to the second. */
const CREATION_PRECISION_MS = 1000;

/** One Notifier's record in memory: it notices events, puts them in the outbox, and stores both in one write. */
export class Journal {
  readonly outbox: Outbox;
  private readonly tracker: Tracker;
  private readonly file: RecordFile;
  private readonly isBlank: boolean;
  private readonly openedAt = Date.now();
  private savedAt = 0;

  /**
   * Reads the record, and notices the applies that have ended since it was written. `firstSeenAt` is when this control
   * plane first saw the Notifier. Call `catchUp` on the result.
   */
  static async open(notifier: Notifier, firstSeenAt: number, options: NotifiersOptions): Promise<Journal> {
    const { namespace, creationTimestamp } = notifier.metadata;
    const file = new RecordFile(options.store, notifier);
    const stored = await file.read();
    if (!stored) {
      // A Notifier that has delivered a message has lost its record, and what it has already sent is unknown.
      const { lastDeliveredAt, droppedEvents = 0 } = notifier.status ?? {};
      const createdAt = Math.min(firstSeenAt, Date.parse(creationTimestamp) + CREATION_PRECISION_MS);
      const noticed = { marks: {}, applies: {}, appliesSince: lastDeliveredAt ? Date.now() : createdAt };
      return new Journal(file, { noticed, outbox: { ...emptyOutbox(), droppedEvents } }, true);
    }
    const journal = new Journal(file, stored, false);
    for await (const { stack, entries } of options.history.newestIn(namespace))
      for (const entry of entries) journal.onApply(notifier, stack.name, options.stacks.get(stack), entry);
    return journal;
  }

  private constructor(file: RecordFile, { noticed, outbox }: NotifierRecord, isBlank: boolean) {
    this.file = file;
    this.tracker = new Tracker(noticed);
    this.outbox = new Outbox(outbox);
    this.isBlank = this.tracker.hasChanged = isBlank;
  }

  /** Compares all the namespace's Stacks with the record. A blank record takes the past as known, and reports none of it. */
  catchUp(notifier: Notifier, stacks: Stack[]): void {
    const { tracker, isBlank } = this;
    tracker.keepOnly(stacks);
    for (const stack of stacks) {
      const isYounger = stack.metadata.creationTimestamp >= notifier.metadata.creationTimestamp;
      const hasNoPast = !isBlank || (isYounger && notifier.status?.lastDeliveredAt === undefined);
      const isNews = ({ since = '' }: Finding): boolean => hasNoPast || Date.parse(since) >= tracker.appliesSince;
      this.collect(tracker.onStack(notifier, stack).filter(isNews));
    }
  }

  /** When `save` is due, or undefined if nothing has changed. */
  get saveAt(): number | undefined {
    return this.tracker.hasChanged || this.outbox.hasChanged ? this.savedAt + SAVE_WITHIN_MS : undefined;
  }

  onStack(notifier: Notifier, stack: Stack, failedRun: FailedRun | undefined): void {
    this.collect(this.tracker.onStack(notifier, stack, failedRun));
  }

  onStackGone(stack: Stack): void {
    this.tracker.onStackGone(stack);
  }

  onApply(notifier: Notifier, name: string, stack: Stack | undefined, entry: HistoryEntry): void {
    const event = this.tracker.onApply(notifier, name, stack, entry);
    if (event) this.outbox.add(event, Date.now());
  }

  /** Makes `save` due at once. */
  expedite(): void {
    this.savedAt = 0;
  }

  async save(): Promise<void> {
    const { tracker, outbox } = this;
    // Applies from before this leader's time may still turn up, until it has looked at every Stack.
    if (Date.now() - this.openedAt > APPLY_LAG_MS) tracker.forgetAppliesBefore(Date.now() - APPLY_LAG_MS);
    tracker.hasChanged = outbox.hasChanged = false;
    this.savedAt = Date.now();
    try {
      await this.file.write({ noticed: tracker.toJSON(), outbox: outbox.state });
    } catch (error) {
      outbox.hasChanged = true;
      this.expedite();
      throw error;
    }
  }

  private collect(findings: Finding[]): void {
    for (const { event } of findings) this.outbox.add(event, Date.now());
  }
}
