import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { rootCertificates } from 'node:tls';
import type { Task } from '../job/task';

export interface Request {
  url: string;
  /** JSON to POST. Without it the request is a GET. */
  body?: string;
  tls?: { cert?: Buffer; key?: Buffer; ca?: Buffer };
  signal: AbortSignal;
}

/** Asks as the engine would: trusting the installation's CAs, and from Node 24 through its proxy. It follows no redirect. */
export async function send(task: Task, { url, body, tls = {}, signal }: Request): Promise<IncomingMessage> {
  const { caBundle } = await task.inputs();
  const added = [caBundle, tls.ca ?? ''].filter((pem) => pem.length > 0);
  const options = {
    ...tls,
    ca: added.length > 0 ? [...rootCertificates, ...added] : undefined,
    proxyEnv: task.engine.env,
  };
  const client = url.startsWith('https:') ? https : http;
  const request = client.request(url, {
    agent: new client.Agent(options),
    signal,
    ...(body !== undefined && { method: 'POST', headers: { 'content-type': 'application/json' } }),
  });
  // An error after the answer has begun reaches whoever reads that.
  request.on('error', () => undefined).end(body);
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return response;
}

/** Aborts when the job is interrupted, or after `ms`. */
export function within({ signal }: Task, ms: number): AbortSignal {
  // Not AbortSignal.timeout: on Node 20 it is garbage once only `any` refers to it, and then never fires.
  const timeout = new AbortController();
  setTimeout(() => timeout.abort(), ms).unref();
  return AbortSignal.any([signal, timeout.signal]);
}
