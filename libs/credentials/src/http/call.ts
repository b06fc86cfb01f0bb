import { STATUS_CODES, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { formatBytes, formatDuration } from '@terrapulse/text';
import type { AddressGuard } from './address-guard';
import { sendRequest, type OutgoingRequest, type Route } from './request';

/**
 * The settings for calling a user-supplied URL: which IP addresses are allowed, the proxy variables and TLS options.
 */
export type HttpSettings = AddressGuard & Omit<Route, 'guard'>;

export interface HttpRequest extends OutgoingRequest {
  /** The deadline for the whole exchange, up to the last byte of the response. */
  timeoutMs: number;
  /** How long the server may send nothing. The default is 30 s. */
  idleTimeoutMs?: number;
  maxBytes: number;
}

export interface HttpResponse {
  status: number;
  /** The status with its text, for messages: "404 Not Found". */
  statusLine: string;
  location: string | undefined;
  headers: IncomingHttpHeaders;
  body: AsyncIterable<Buffer>;
}

const IDLE_TIMEOUT_MS = 30_000;

/**
 * Makes one request, passes the response to `read`, and closes the connection when `read` ends. Follows no redirect.
 */
export async function callUrl<T>(
  settings: HttpSettings,
  request: HttpRequest,
  read: (response: HttpResponse) => Promise<T>,
): Promise<T> {
  const { timeoutMs, idleTimeoutMs = IDLE_TIMEOUT_MS, maxBytes } = request;
  const ending = new AbortController();
  const signal = AbortSignal.any([request.signal, ending.signal]);
  const giveUpAfter = (ms: number): NodeJS.Timeout =>
    setTimeout(() => ending.abort(new Error(`no answer in ${formatDuration(ms)}`)), ms);
  const [deadline, silence] = [giveUpAfter(timeoutMs), giveUpAfter(idleTimeoutMs)];
  async function* bounded(response: IncomingMessage): AsyncGenerator<Buffer> {
    let bytes = 0;
    for await (const piece of response as AsyncIterable<Buffer>) {
      silence.refresh();
      if ((bytes += piece.length) > maxBytes) throw new Error(`the answer is longer than ${formatBytes(maxBytes)}`);
      yield piece;
    }
  }
  try {
    const response = await sendRequest(
      { env: settings.env, tls: settings.tls, guard: settings },
      { ...request, signal },
    );
    const { statusCode: status = 0, headers } = response;
    const statusLine = `${status} ${STATUS_CODES[status] ?? ''}`.trim();
    return await read({ status, statusLine, location: headers.location, headers, body: bounded(response) });
  } catch (error) {
    throw ending.signal.aborted ? ending.signal.reason : error;
  } finally {
    clearTimeout(deadline);
    clearTimeout(silence);
    ending.abort();
  }
}

/** Reads the response body as JSON. Returns undefined if the body is not JSON. */
export async function jsonIn({ body }: HttpResponse): Promise<unknown> {
  const pieces: Buffer[] = [];
  for await (const piece of body) pieces.push(piece);
  try {
    return JSON.parse(Buffer.concat(pieces).toString());
  } catch {
    return undefined;
  }
}
