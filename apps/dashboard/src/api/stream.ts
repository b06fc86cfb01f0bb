import type { Notice } from '@terrapulse/dashboard/views';
import { ApiError, request } from './client';

/** The name of the lock that decides which tab holds the stream, and of the channel on which that tab passes it on. */
const SHARED_NAME = 'terrapulse-changes';
/** The server sends a notice every 2 s. A stream that is silent for this long is replaced. */
const DEAD_MS = 12_000;
const MIN_RETRY_MS = 250;
const MAX_RETRY_MS = 5000;

export type StreamEvent =
  | { type: 'notice'; notice: Notice }
  /** The stream could not be opened. */
  | { type: 'failed'; problem: Pick<ApiError, 'kind' | 'message'> }
  /** The stream was given up because nothing came through, as happens behind a proxy that buffers responses. */
  | { type: 'silent' };

/**
 * Reports the events of the server's stream of changes.
 *
 * A browser allows only six HTTP/1.1 connections to a host, for all its tabs together. So one visible tab holds the
 * stream and passes its events on to the others. If no tab is visible, there is no stream.
 */
export function followChanges(onEvent: (event: StreamEvent) => void): void {
  const channel = new BroadcastChannel(SHARED_NAME);
  channel.onmessage = ({ data }: MessageEvent<StreamEvent>) => onEvent(data);
  const share = (event: StreamEvent): void => {
    channel.postMessage(event);
    onEvent(event);
  };
  let visible = new AbortController();
  const onVisibilityChange = (): void => {
    visible.abort();
    if (document.hidden) return;
    const { signal } = (visible = new AbortController());
    navigator.locks
      .request(SHARED_NAME, { signal }, () => keepStream(share, signal))
      .catch((error: unknown) => {
        if (!signal.aborted) throw error;
      });
  };
  document.addEventListener('visibilitychange', onVisibilityChange);
  onVisibilityChange();
}

async function keepStream(onEvent: (event: StreamEvent) => void, signal: AbortSignal): Promise<void> {
  for (let retryMs = MIN_RETRY_MS; !signal.aborted; retryMs = Math.min(2 * retryMs, MAX_RETRY_MS)) {
    const silence = new AbortController();
    let timer = setTimeout(() => silence.abort(), DEAD_MS);
    const attempt = AbortSignal.any([signal, silence.signal]);
    try {
      for await (const notice of noticesIn(await request('changes', undefined, attempt))) {
        clearTimeout(timer);
        timer = setTimeout(() => silence.abort(), DEAD_MS);
        retryMs = MIN_RETRY_MS;
        onEvent({ type: 'notice', notice });
      }
    } catch (error) {
      // A stream that is cut is not reported, because proxies do that routinely. The next attempt shows what is wrong.
      if (silence.signal.aborted) onEvent({ type: 'silent' });
      else if (error instanceof ApiError && !attempt.aborted)
        onEvent({ type: 'failed', problem: { kind: error.kind, message: error.message } });
    }
    clearTimeout(timer);
    if (!attempt.aborted) await new Promise((resolve) => setTimeout(resolve, retryMs));
  }
}

/** Reads server-sent events. The browser's EventSource is of no use, because it cannot send the token in a header. */
async function* noticesIn({ body }: Response): AsyncGenerator<Notice> {
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
    const events = (rest + chunk.value).split('\n\n');
    rest = events.pop() ?? '';
    for (const event of events) yield JSON.parse(event.slice('data: '.length)) as Notice;
  }
}
