import { once } from 'node:events';
import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { isIP, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { connect, type ConnectionOptions } from 'node:tls';
import { withoutBrackets } from '../address';
import { allowedAddresses, pinnedTo, refuseForbiddenHost, type AddressGuard } from './address-guard';
import { proxyFor } from './proxy';

export interface Route {
  /** The environment from which the proxy variables are read. */
  env: NodeJS.ProcessEnv;
  tls: Pick<ConnectionOptions, 'ca' | 'cert' | 'key'>;
  /**
   * Restricts which IP addresses may be called. It is undefined only on a runner, where a restriction would be
   * pointless because the Stack's own code can call any address.
   */
  guard: AddressGuard | undefined;
}

export interface OutgoingRequest {
  url: URL;
  headers?: Record<string, string>;
  /** The default is POST if there is a body, and GET otherwise. */
  method?: string;
  body?: string;
  signal: AbortSignal;
}

export function basicAuthorization(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

/** Returns a Basic `Authorization` header for the user and password in a URL, or undefined if the URL has neither. */
export function authorizationIn({ username, password }: URL): string | undefined {
  return username || password ? basicAuthorization(unescape(username), unescape(password)) : undefined;
}

/** Sends a request, and resolves when the response headers arrive. Follows no redirect and sets no deadline. */
export async function sendRequest(
  route: Route,
  { url, method, headers: given, body, signal }: OutgoingRequest,
): Promise<IncomingMessage> {
  const proxy = proxyFor(url, route.env);
  const authorization = authorizationIn(url);
  const headers = { 'user-agent': 'terrapulse', ...(authorization && { authorization }), ...given, host: url.host };
  const options = { method: method ?? (body === undefined ? 'GET' : 'POST'), headers, signal };
  let request: http.ClientRequest;
  if (!proxy) {
    const lookup = route.guard && pinnedTo(await allowedAddresses(url.hostname, route.guard));
    request = clientOf(url).request(url, { ...options, ...route.tls, lookup, agent: false });
  } else {
    if (route.guard) await refuseForbiddenHost(url.hostname, route.guard);
    if (url.protocol === 'https:') {
      const socket = await tunnel(proxy, url, route, signal);
      request = https.request(url, { ...options, createConnection: () => socket });
    } else request = requestViaProxy(proxy, route, { ...options, path: url.origin + url.pathname + url.search });
  }
  // Without this listener, an error after the response has begun would crash the process. The listener can ignore the
  // error, because the code that reads the response body receives it too.
  request.on('error', () => undefined).end(body);
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return response;
}

async function tunnel(proxy: URL, url: URL, route: Route, signal: AbortSignal): Promise<Socket> {
  const path = `${url.hostname}:${url.port || '443'}`;
  const request = requestViaProxy(proxy, route, { method: 'CONNECT', path, headers: { host: path }, signal });
  const [{ statusCode = 0 }, socket] = (await once(request.end(), 'connect')) as [IncomingMessage, Socket];
  if (statusCode !== 200) {
    socket.destroy();
    throw new Error(`the proxy ${proxy.host} answered ${statusCode}`);
  }
  const host = withoutBrackets(url.hostname);
  return connect({ ...route.tls, socket, host, servername: isIP(host) ? undefined : host });
}

function requestViaProxy(
  proxy: URL,
  { tls }: Route,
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
