import { once } from 'node:events';
import { onTestFinished } from 'vitest';

/** Resolves to `host:port`. The server is closed with the test. */
export async function listen(server: any, host = '127.0.0.1'): Promise<string> {
  const sockets = new Set<any>();
  await once(server.on('connection', (socket: any) => sockets.add(socket)).listen(0, host), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `${host}:${server.address().port}`;
}
