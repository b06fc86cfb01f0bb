import { setImmediate as yieldToEventLoop } from 'node:timers/promises';

const SLICE_MS = 10;

/** Iterates over `items`, and lets the event loop run every few milliseconds, so that a long loop delays no heartbeat. */
export async function* withBreaks<T>(items: Iterable<T>): AsyncGenerator<T> {
  let since = performance.now();
  for (const item of items) {
    if (performance.now() - since > SLICE_MS) {
      await yieldToEventLoop();
      since = performance.now();
    }
    yield item;
  }
}
