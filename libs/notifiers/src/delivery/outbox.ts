// An attempt is stored as begun before its request is sent, and that write is a compare-and-swap. So two leaders never
// both send a message. A leader that finds a begun attempt cannot know whether it arrived, and drops the message.

import { randomUUID } from 'node:crypto';
import { notifierEvent } from '@terrapulse/api';
import { backoffMs, type Backoff } from '@terrapulse/controller';
import { parseFailure, type Failure } from '@terrapulse/failures';
import type { NotificationResult } from '@terrapulse/platform';
import { z } from 'zod';
import { batch, sanitized, type Batch, type EventCounts, type StackEvent } from '../events/event';
import { Pacing } from './pacing';
import type { Outcome } from './post';

const message = batch.extend({ id: z.string(), attempts: z.int(), inFlight: z.boolean() });
export type Message = z.infer<typeof message>;

export const outboxState = z.object({
  /** The events for the next message. */
  pending: batch,
  /** The message that is being delivered. Its content is fixed, so that a receiver can know a retry by its id. */
  current: message.optional(),
  /** The Unix time in milliseconds before which nothing is sent. */
  notBefore: z.number(),
  /** The version of the spec and the Secret that `failure` and `notBefore` are about. */
  endpoint: z.string().optional(),
  failure: z.unknown().optional().transform(parseFailure),
  droppedEvents: z.int(),
  deliveredAt: z.number().optional(),
});
export type OutboxState = z.infer<typeof outboxState>;

export const MAX_ATTEMPTS = 10;
const RETRY: Backoff = { initialMs: 1000, maxMs: 120_000 };
/** Slack accepts one message a second. */
const MIN_GAP_MS = 1000;
export const MAX_BATCH_BYTES = 256 * 1024;

const emptyBatch = (): Batch => ({ events: [], dropped: {} });
export const emptyOutbox = (): OutboxState => ({
  pending: emptyBatch(),
  notBefore: 0,
  droppedEvents: 0,
  failure: undefined,
});

/** The events that a Notifier has yet to deliver, and the progress of their delivery. It does no I/O. */
export class Outbox {
  readonly state: OutboxState;
  /** Whether `state` has changed since this was last set to false. */
  hasChanged = false;
  private readonly pacing = new Pacing();
  private pendingBytes: number;

  constructor(state: OutboxState) {
    this.state = state;
    this.pendingBytes = Buffer.byteLength(JSON.stringify(state.pending.events));
  }

  get failure(): Failure | undefined {
    return this.state.failure;
  }

  add(given: StackEvent, now: number): void {
    const event = sanitized(given);
    const bytes = Buffer.byteLength(JSON.stringify(event));
    this.hasChanged = true;
    this.pacing.onEvent(now);
    if (this.pendingBytes + bytes > MAX_BATCH_BYTES) {
      this.drop({ events: [event], dropped: {} });
      return;
    }
    this.pendingBytes += bytes;
    this.state.pending.events.push(event);
  }

  /** A failure or a request to wait says nothing about another address, so both are forgotten when `version` changes. */
  useEndpoint(version: string): void {
    if (this.state.endpoint === version) return;
    Object.assign(this.state, { endpoint: version, failure: undefined, notBefore: 0 });
    this.hasChanged = true;
  }

  /** Returns when to call `begin`, or undefined if there is nothing to begin. `hurry` waits for no further events. */
  dueAt(hurry = false): number | undefined {
    const { current, pending, notBefore } = this.state;
    if (current) return current.inFlight ? undefined : notBefore;
    return pending.events.length > 0 ? Math.max(notBefore, hurry ? 0 : this.pacing.dueAt) : undefined;
  }

  /** Begins an attempt. The caller must store `state` before it sends the message, and call `undo` if it cannot. */
  begin(now: number): Message {
    const { state } = this;
    if (!state.current) {
      state.current = { ...state.pending, id: `msg_${randomUUID()}`, attempts: 0, inFlight: false };
      [state.pending, this.pendingBytes] = [emptyBatch(), 0];
      this.pacing.onSent(now);
    }
    this.hasChanged = true;
    return (state.current = { ...state.current, attempts: state.current.attempts + 1, inFlight: true });
  }

  undo(message: Message): void {
    this.state.current = { ...message, attempts: message.attempts - 1, inFlight: false };
  }

  finish(message: Message, outcome: Outcome, now: number): NotificationResult {
    const { state } = this;
    this.hasChanged = true;
    state.current = undefined;
    state.notBefore = now + MIN_GAP_MS;
    if (outcome.type === 'delivered') {
      [state.failure, state.deliveredAt] = [undefined, now];
      return 'delivered';
    }
    if (outcome.type !== 'unknown') state.failure = outcome.failure;
    if (outcome.type === 'failed') {
      const willRetry = message.attempts < MAX_ATTEMPTS;
      state.notBefore = now + Math.max(outcome.retryAfterMs ?? 0, backoffMs(RETRY, willRetry ? message.attempts : 1));
      if (willRetry) state.current = { ...message, inFlight: false };
    }
    if (state.current) return 'failed';
    this.drop(message);
    return 'dropped';
  }

  /** Counts the events as dropped, both for the status and for the next message. */
  private drop({ events, dropped }: Batch): void {
    const counts: EventCounts = this.state.pending.dropped;
    for (const type of notifierEvent.options) {
      const count = (dropped[type] ?? 0) + events.filter((event) => event.type === type).length;
      if (count > 0) counts[type] = (counts[type] ?? 0) + count;
    }
    this.state.droppedEvents += events.length;
  }
}
