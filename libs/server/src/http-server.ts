import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '@terrapulse/api';
import type { ListenAddress } from '@terrapulse/gateway';
import type { Metrics } from './metrics';

export interface HttpServer {
  port: number;
  stop(): void;
}

/** Serves /metrics, /healthz and /readyz. `notReady` says why the control plane cannot work yet, if it cannot. */
export async function serveHttp(
  address: ListenAddress,
  metrics: Metrics,
  notReady: () => string | undefined,
): Promise<HttpServer> {
  const server = createServer((request, response) => {
    const reply = (code: number, body: string, type = 'text/plain; charset=utf-8'): void => {
      response.writeHead(code, { 'content-type': type }).end(body);
    };
    const why = notReady();
    switch (request.url?.split('?')[0]) {
      case '/healthz':
        reply(200, 'ok\n');
        break;
      case '/readyz':
        reply(why === undefined ? 200 : 503, `${why ?? 'ok'}\n`);
        break;
      case '/metrics':
        metrics.scrape().then(
          (text) => reply(200, text, metrics.contentType),
          (error: unknown) => reply(500, `${messageOf(error)}\n`),
        );
        break;
      default:
        reply(404, 'Terrapulse serves /metrics, /healthz and /readyz here.\n');
    }
  });
  await once(server.listen(address), 'listening');
  return { port: (server.address() as AddressInfo).port, stop: () => server.close().closeAllConnections() };
}
