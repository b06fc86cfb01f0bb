import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { endpointIn } from './endpoint';
import { post, signatureHeaders } from './post';

const HOST = 'private-host.test';
const resolvingTo = (address: string) => async () => [{ address, family: 4 }];

function read(data: Record<string, string> | undefined, format = 'JSON', allowsLoopback = true): Promise<any> {
  const encoded = Object.entries(data ?? {}).map(([key, value]) => [key, Buffer.from(value).toString('base64')]);
  const notifier: any = { metadata: { namespace: 'team' }, spec: { format, secretRef: { name: 'hook' } } };
  return endpointIn(data && ({ metadata: {}, data: Object.fromEntries(encoded) } as any), notifier, { allowsLoopback });
}

async function send(listener: RequestListener, settings: object = {}) {
  let requests = 0;
  const server = createServer((...both) => (requests++, listener(...both)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const endpoint = await read({ address: `http://${HOST}:${(server.address() as any).port}/private_path` }, 'Slack');
  const http = { allowsLoopback: true, resolve: resolvingTo('127.0.0.1'), env: {}, tls: {}, ...settings };
  const outcome: any = await post(endpoint, { id: 'id', body: '{}' }, { http, signal: new AbortController().signal });
  expect(JSON.stringify(outcome)).not.toMatch(/private|127\.0/);
  return { ...outcome, requests };
}

it.each([
  [202, {}, '', { type: 'delivered' }],
  [429, { 'retry-after': '7' }, '', { type: 'failed', retryAfterMs: 7000 }],
  [429, { 'retry-after': '999999' }, '', { type: 'failed', retryAfterMs: 3_600_000 }],
  [
    503,
    { date: 'Fri, 01 Jan 2027 00:00:00 GMT', 'retry-after': 'Fri, 01 Jan 2027 00:00:09 GMT' },
    '',
    { retryAfterMs: 9000 },
  ],
  [500, {}, 'x'.repeat(100_000), { type: 'failed', failure: { evidence: ['500 Internal Server Error'] } }],
  [404, {}, 'no_service', { type: 'refused', failure: { evidence: ['404 Not Found: no_service'] } }],
  [404, {}, 'private_path', { type: 'refused', failure: { evidence: ['404 Not Found'] } }],
  [
    400,
    {},
    `{"error":{"code":"FlowOff","message":"${HOST}"}}`,
    { failure: { evidence: ['400 Bad Request: FlowOff'] } },
  ],
  [307, { location: '/private_elsewhere' }, '', { type: 'refused', requests: 1 }],
])('judges the answer %i %o', async (status, headers, body, expected) => {
  expect(await send((_, response) => response.writeHead(status, headers).end(body))).toMatchObject(expected);
});

it('shows only the code of a network error', async () => {
  const resolve = () =>
    Promise.reject(Object.assign(new Error(`getaddrinfo ENOTFOUND ${HOST}`), { code: 'ENOTFOUND' }));
  expect(await send(() => undefined, { resolve })).toMatchObject({ failure: { evidence: ['ENOTFOUND'] } });
  expect(await send(({ socket }) => socket.destroy())).toMatchObject({ type: 'failed' });
});

it('sends nothing to a name that resolves to loopback on a cluster', async () => {
  expect(await send((_, response) => response.end(), { allowsLoopback: false })).toMatchObject({
    type: 'refused',
    failure: { reason: 'InputInvalid' },
    requests: 0,
  });
});

// `endpointIn` opens no connection, so nothing is sent to these addresses.
it.each([
  [undefined, 'InputMissing', 'does not exist'],
  [{ url: 'https://a.test' }, 'InputMissing', '"address"'],
  [{ address: 'https://a.test', token: ' \n' }, 'InputMissing', '"token"'],
  [{ address: 'file:///private', token: 't' }, 'InputInvalid', 'not an http(s) URL'],
  [{ address: 'https://a.test', token: 'whsec_private!' }, 'InputInvalid', 'not base64'],
  [{ address: 'http://[fe80::1]/private', token: 't' }, 'InputInvalid', 'link-local'],
  [{ address: 'http://127.0.0.1/private', token: 't' }, 'InputInvalid', 'loopback'],
])('names the fault in the Secret %o', async (data, reason, part) => {
  const found = await read(data, 'JSON', false);
  expect(found).toMatchObject({ reason, message: expect.stringContaining(part) });
  expect(JSON.stringify(found)).not.toContain('private');
});

it("signs the test vector of Standard Webhooks' libraries", async () => {
  const { key } = await read({ address: 'https://a.test', token: `whsec_${'MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw'}` });
  expect(signatureHeaders(key, 'msg_p5jXN8AQM9LWM0D4loKWxJek', '{"test": 2432232314}', 1614265330_000)).toEqual({
    'webhook-id': 'msg_p5jXN8AQM9LWM0D4loKWxJek',
    'webhook-timestamp': '1614265330',
    'webhook-signature': 'v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=',
  });
});
