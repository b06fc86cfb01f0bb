import { setMaxListeners } from 'node:events';
import type { Context } from 'hono';

const HEADERS = {
  'content-type': 'text/event-stream',
  // `no-transform` stops a proxy from compressing the stream, which holds events back. The next header does the same
  // for nginx's buffering.
  'cache-control': 'no-store, no-transform',
  'x-accel-buffering': 'no',
};

/**
 * Responds with server-sent events, each of which is one value as JSON. A value is asked for only once the client has
 * room for it. The signal that `values` gets aborts when the client leaves, or when one of `endings` aborts.
 */
export function eventStream(
  c: Context,
  endings: AbortSignal[],
  values: (signal: AbortSignal) => AsyncIterator<object>,
): Response {
  const ended = new AbortController();
  const { signal } = ended;
  const events = values(signal);
  // Every stream listens to the same signals, which Node would otherwise report as a leak.
  setMaxListeners(0, ...endings);
  for (const ending of [...endings, c.req.raw.signal]) {
    if (ending.aborted) ended.abort();
    else ending.addEventListener('abort', () => ended.abort(), { signal });
  }
  const body = new ReadableStream<Uint8Array>({
    pull: async (controller) => {
      const next = await events.next();
      if (next.done || signal.aborted) controller.close();
      else controller.enqueue(Buffer.from(`data: ${JSON.stringify(next.value)}\n\n`));
    },
    cancel: () => ended.abort(),
  });
  return c.body(body, 200, HEADERS);
}
