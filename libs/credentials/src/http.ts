import { once } from 'node:events';
import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { isIP, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { connect, type ConnectionOptions } from 'node:tls';
import { formatBytes, formatDuration } from '@terrapulse/api/reasons';
import { allowedAddresses, pinnedTo, refuseForbiddenHost, type AddressGuard } from './address-guard';
import { proxyFor } from './proxy';

/** How a user's URL is reached. */
export interface HttpSettings extends AddressGuard {
  /** For its proxy variables. */
  env: NodeJS.ProcessEnv;
  tls: Pick<ConnectionOptions, 'ca' | 'cert' | 'key'>;
}

export interface HttpRequest {
  url: URL;
  headers?: Record<string, string>;
  /** To POST. Without it the request is a GET. */
  body?: string;
  /** For all of the exchange, until the last byte of the answer. */
  timeoutMs: number;
  maxBytes: number;
  signal: AbortSignal;
}

export interface HttpResponse {
  status: number;
  /** For messages: "404 Not Found". */
  statusLine: string;
  location: string | undefined;
  body: AsyncIterable<Buffer>;
}

const SILENCE_MS = 30_000;

/** Makes one request, and ends the connection when `read` has ended. It follows no redirect. */
export async function callUrl<T>(
  settings: HttpSettings,
  request: HttpRequest,
  read: (response: HttpResponse) => Promise<T>,
): Promise<T> {
  const { timeoutMs, maxBytes } = request;
  const ending = new AbortController();
  const signal = AbortSignal.any([request.signal, ending.signal]);
  const giveUpAfter = (ms: number): NodeJS.Timeout =>
    setTimeout(() => ending.abort(new Error(`no answer in ${formatDuration(ms)}`)), ms);
  const [deadline, silence] = [giveUpAfter(timeoutMs), giveUpAfter(SILENCE_MS)];
  async function* bounded(response: IncomingMessage): AsyncGenerator<Buffer> {
    let bytes = 0;
    for await (const piece of response as AsyncIterable<Buffer>) {
      silence.refresh();
      if ((bytes += piece.length) > maxBytes) throw new Error(`the answer is longer than ${formatBytes(maxBytes)}`);
      yield piece;
    }
  }
  try {
    const response = await send(settings, { ...request, signal });
    const { statusCode: status = 0, headers } = response;
    const statusLine = `${status} ${http.STATUS_CODES[status] ?? ''}`.trim();
    return await read({ status, statusLine, location: headers.location, body: bounded(response) });
  } catch (error) {
    throw ending.signal.aborted ? ending.signal.reason : error;
  } finally {
    clearTimeout(deadline);
    clearTimeout(silence);
    ending.abort();
  }
}

/** Undefined if the answer is not JSON. */
export async function jsonIn({ body }: HttpResponse): Promise<unknown> {
  const pieces: Buffer[] = [];
  for await (const piece of body) pieces.push(piece);
  try {
    return JSON.parse(Buffer.concat(pieces).toString());
  } catch {
    return undefined;
  }
}

export function basicAuthorization(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

/** Undefined if the URL names no user. */
export function authorizationIn({ username, password }: URL): string | undefined {
  return username || password ? basicAuthorization(unescape(username), unescape(password)) : undefined;
}

async function send(
  settings: HttpSettings,
  { url, headers: given, body, signal }: HttpRequest,
): Promise<IncomingMessage> {
  const proxy = proxyFor(url, settings.env);
  const headers = { 'user-agent': 'terrapulse', ...given, host: url.host };
  const options = { method: body === undefined ? 'GET' : 'POST', headers, signal };
  let request: http.ClientRequest;
  if (!proxy) {
    const lookup = pinnedTo(await allowedAddresses(url.hostname, settings));
    request = clientOf(url).request(url, { ...options, ...settings.tls, lookup, agent: false });
  } else {
    await refuseForbiddenHost(url.hostname, settings);
    if (url.protocol === 'https:') {
      const socket = await tunnel(proxy, url, settings, signal);
      request = https.request(url, { ...options, createConnection: () => socket });
    } else request = askProxy(proxy, settings, { ...options, path: url.origin + url.pathname + url.search });
  }
  // An error after the answer has begun reaches whoever reads that.
  request.on('error', () => undefined).end(body);
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return response;
}

async function tunnel(proxy: URL, url: URL, settings: HttpSettings, signal: AbortSignal): Promise<Socket> {
  const path = `${url.hostname}:${url.port || '443'}`;
  const request = askProxy(proxy, settings, { method: 'CONNECT', path, headers: { host: path }, signal });
  const [{ statusCode = 0 }, socket] = (await once(request.end(), 'connect')) as [IncomingMessage, Socket];
  if (statusCode !== 200) {
    socket.destroy();
    throw new Error(`the proxy ${proxy.host} answered ${statusCode}`);
  }
  const host = url.hostname.replace(/^\[|\]$/g, '');
  return connect({ ...settings.tls, socket, host, servername: isIP(host) ? undefined : host });
}

function askProxy(
  proxy: URL,
  { tls }: HttpSettings,
  options: { method: string; path: string; headers: OutgoingHttpHeaders; signal: AbortSignal },
): http.ClientRequest {
  const login = authorizationIn(proxy);
  const headers = { ...options.headers, ...(login && { 'proxy-authorization': login }) };
  const servername = isIP(proxy.hostname) ? '' : proxy.hostname;
  return clientOf(proxy).request(`${proxy.protocol}//${proxy.host}`, {
    ...options,
    headers,
    ca: tls.ca,
    servername,
    agent: false,
  });
}

function clientOf({ protocol }: URL): typeof https {
  return protocol === 'https:' ? https : (http as unknown as typeof https);
}
