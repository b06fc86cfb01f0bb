import { createServer as createHttpsServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { sendRequest } from '@terrapulse/credentials';
import { expect, it } from 'vitest';
import { certificateFor } from '../support/hosts';
import { listen } from '../support/listen';
import { startTunnel } from '../support/tunnel';

it("reaches an HTTPS host through a proxy's tunnel, and still checks the host's certificate", async () => {
  const { key, ca } = certificateFor('127.0.0.1');
  const host = await listen(createHttpsServer({ key, cert: ca }, (request, response) => response.end(request.url)));
  const { address, requested: tunnels } = await startTunnel({ [host]: Number(host.split(':')[1]) });
  const env = { HTTPS_PROXY: address };
  const get = (tls: object) =>
    sendRequest(
      { env, tls, guard: { allowsLoopback: true } },
      { url: new URL(`https://${host}/objects`), signal: new AbortController().signal },
    );
  expect({ body: await text(await get({ ca })), tunnels }).toEqual({ body: '/objects', tunnels: [host] });
  await expect(get({})).rejects.toThrow('self-signed certificate');
});
