import { createServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { sendRequest } from '@terrapulse/credentials';
import { expect, it } from 'vitest';
import { certificateFor } from '../support/hosts';
import { listen } from '../support/listen';

it("reaches an HTTPS host through a proxy's tunnel, and still checks the host's certificate", async () => {
  const { key, ca } = certificateFor('127.0.0.1');
  const host = await listen(createHttpsServer({ key, cert: ca }, (request, response) => response.end(request.url)));
  const tunnels: unknown[] = [];
  const proxy = createServer().on('connect', (request, client) => {
    tunnels.push(request.url);
    const upstream = connect(Number(host.split(':')[1]), '127.0.0.1');
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    for (const socket of [client, upstream]) socket.on('error', () => undefined);
    client.pipe(upstream).pipe(client);
  });
  const env = { HTTPS_PROXY: await listen(proxy) };
  const get = (tls: object) =>
    sendRequest(
      { env, tls, guard: { allowsLoopback: true } },
      { url: new URL(`https://${host}/objects`), signal: new AbortController().signal },
    );
  expect({ body: await text(await get({ ca })), tunnels }).toEqual({ body: '/objects', tunnels: [host] });
  await expect(get({})).rejects.toThrow('self-signed certificate');
});
