import { failure } from '@terrapulse/failures';
import { expect, it } from 'vitest';
import { emptyOutbox, MAX_ATTEMPTS, Outbox } from './outbox';

const event = (stack = 'app'): any => ({ type: 'Failed', at: '', stack, message: 'It broke.' });
const unreachable = { type: 'failed', failure: failure('ReceiverUnreachable', { message: '' }) } as const;

/** Returns when each message goes out, and with how many events, for events at these times. */
function messagesFor(times: number[]) {
  const outbox = new Outbox(emptyOutbox());
  const messages: { at: number; events: number }[] = [];
  for (const time of [...times, Infinity]) {
    const at = outbox.dueAt();
    if (at !== undefined && at <= time) {
      const message = outbox.begin(at);
      outbox.finish(message, { type: 'delivered' }, at);
      messages.push({ at, events: message.events.length });
    }
    if (time < Infinity) outbox.add(event(), time);
  }
  return messages;
}
const burst = (gapMs: number) => Array.from({ length: 100 }, (_, index) => index * gapMs);

it('sends a lone event within two seconds, also a minute after a burst', () => {
  expect(messagesFor([0])).toEqual([{ at: 1500, events: 1 }]);
  expect(messagesFor([...burst(10), 60_000]).at(-1)).toEqual({ at: 61_500, events: 1 });
});

it.each([
  [10, 1],
  [300, 2],
  [1000, 3],
  [3000, 8],
])('makes 100 events that are %i ms apart into at most %i messages', (gapMs, most) => {
  const messages = messagesFor(burst(gapMs));
  expect(messages.length).toBeLessThanOrEqual(most);
  expect(messages[0]!.at).toBeLessThanOrEqual(11_000);
  expect(messages.reduce((sum, { events }) => sum + events, 0)).toBe(100);
});

it('gives a message up after a bounded number of attempts, and tells of it in the next', () => {
  const outbox = new Outbox(emptyOutbox());
  outbox.add(event(), 0);
  const attempts = [];
  for (let at = outbox.dueAt(); at !== undefined; at = outbox.dueAt()) {
    const message = outbox.begin(at);
    attempts.push({ at, id: message.id, result: outbox.finish(message, unreachable, at) });
  }
  expect(attempts.map(({ result }) => result)).toEqual([...Array(MAX_ATTEMPTS - 1).fill('failed'), 'dropped']);
  expect(new Set(attempts.map(({ id }) => id)).size).toBe(1);
  expect(attempts.at(-1)!.at).toBeGreaterThan(6 * 60_000);

  outbox.add(event('next'), 1e6);
  const next = outbox.begin(2e6);
  expect(next).toMatchObject({ events: [{ stack: 'next' }], dropped: { Failed: 1 } });
  outbox.finish(next, { type: 'delivered' }, 2e6);
  expect(outbox.state).toMatchObject({ failure: undefined, droppedEvents: 1, pending: { dropped: {} } });
});

it('waits as long as the receiver asks, unless the Secret changes', () => {
  const outbox = new Outbox(emptyOutbox());
  outbox.useEndpoint('one');
  outbox.add(event(), 0);
  outbox.finish(outbox.begin(0), { ...unreachable, retryAfterMs: 90_000 }, 0);
  outbox.useEndpoint('one');
  expect(outbox.dueAt(true)).toBe(90_000);
  outbox.useEndpoint('two');
  expect({ dueAt: outbox.dueAt(), failure: outbox.state.failure }).toEqual({ dueAt: 0, failure: undefined });
});
