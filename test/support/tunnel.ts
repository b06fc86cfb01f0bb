import { createServer } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { listen } from './listen';

/** Starts a proxy for HTTPS. `ports` maps each `host:port` that it lets through to a port on loopback. */
export async function startTunnel(ports: Record<string, number>, host?: string) {
  const requested: string[] = [];
  const proxy = createServer().on('connect', ({ url = '' }, client) => {
    requested.push(url);
    if (!ports[url]) return client.destroy();
    const upstream = connect(ports[url], '127.0.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
    pipeline(client, upstream, client, () => undefined);
  });
  const address = await listen(proxy, host);
  return { address, url: `http://${address}`, requested };
}
