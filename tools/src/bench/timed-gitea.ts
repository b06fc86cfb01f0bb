import { once } from 'node:events';
import {
  createServer,
  request,
  type IncomingMessage,
  type RequestOptions,
  type Server,
  type ServerResponse,
} from 'node:http';
import type { AddressInfo } from 'node:net';
import { startGitea } from '../programs/gitea';
import { until, verify } from './figure';

/** A real Gitea, with a proxy on each side that notes when a webhook leaves and when a comment has been written. */
export interface TimedGitea {
  url: string;
  login: { name: string; password: string };
  token: string;
  /** The address to give Gitea for its webhook. */
  webhookUrl: string;
  /** The times of the webhooks and of the writes of comments, by `performance.now()`. */
  times: Record<'webhooks' | 'comments', number[]>;
  /** Calls the API as the administrator. */
  api<T>(method: string, path: string, body?: object): Promise<T>;
}

export async function withTimedGitea<T>(webhook: string, work: (gitea: TimedGitea) => Promise<T>): Promise<T> {
  const times: TimedGitea['times'] = { webhooks: [], comments: [] };
  const [front, relay] = [createServer(), createServer()];
  const [url, webhookUrl] = [await listen(front), await listen(relay)];
  const server = await startGitea(url);
  front.on('request', (incoming, outgoing) => {
    const isComment = incoming.method !== 'GET' && incoming.url?.includes('/comments');
    if (isComment) outgoing.on('finish', () => times.comments.push(performance.now()));
    forward(incoming, outgoing, { socketPath: server.socket, path: incoming.url });
  });
  relay.on('request', (incoming, outgoing) => {
    const { hostname, port, pathname } = new URL(webhook);
    times.webhooks.push(performance.now());
    forward(incoming, outgoing, { hostname, port, path: pathname });
  });
  const { name, password } = server.admin;
  const headers = { authorization: `Basic ${btoa(`${name}:${password}`)}`, 'content-type': 'application/json' };
  const api = async <R>(method: string, path: string, body?: object): Promise<R> => {
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: body && JSON.stringify(body) });
    verify(response.ok, `Gitea accepts ${method} ${path} (it answered ${response.status})`);
    return (await response.json()) as R;
  };
  try {
    await until('Gitea', () =>
      fetch(`${url}/api/healthz`).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
    const { sha1: token } = await api<{ sha1: string }>('POST', `/users/${name}/tokens`, {
      name: 'bench',
      scopes: ['all'],
    });
    return await work({ url, login: server.admin, token, webhookUrl, times, api });
  } finally {
    for (const proxy of [front, relay]) proxy.close().closeAllConnections();
    await server.stop();
  }
}

async function listen(server: Server): Promise<string> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

function forward(incoming: IncomingMessage, outgoing: ServerResponse, to: RequestOptions): void {
  const inner = request({ ...to, method: incoming.method, headers: incoming.headers }, (reply) => {
    reply.pipe(outgoing.writeHead(reply.statusCode ?? 502, reply.headers));
  });
  incoming.pipe(inner.on('error', () => outgoing.destroy()));
}
