import { createServer, type RequestListener } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { listen } from './listen';
import { until } from './wait';

export const notifierManifest = (name: string, spec: object) => ({
  apiVersion: 'terrapulse.dev/v1alpha1',
  kind: 'Notifier',
  metadata: { name },
  spec: { format: 'JSON', secretRef: { name }, ...spec },
});

/** A webhook receiver for one test. Each Notifier posts to a path of its own, and `answers` can make a path fail. */
export async function startReceiver(host?: string, tls?: { key: Buffer; ca: string }) {
  const requests: { path: string; headers: any; body: string; accepted: boolean; at: number }[] = [];
  const answers: Record<string, 'hang' | { status: number; headers?: object; body?: string } | undefined> = {};
  const receive: RequestListener = async (request, response) => {
    let body = '';
    for await (const piece of request.setEncoding('utf8')) body += piece;
    const path = request.url!.split('/')[1]!;
    const answer = answers[path];
    requests.push({ path, headers: request.headers, body, accepted: !answer, at: Date.now() });
    if (answer !== 'hang') response.writeHead(answer?.status ?? 200, { ...answer?.headers }).end(answer?.body ?? 'ok');
  };
  const server = tls ? createHttpsServer({ key: tls.key, cert: tls.ca }, receive) : createServer(receive);
  const address = await listen(server, host);
  const requestsTo = (path: string) => requests.filter((request) => request.path === path);
  const bodies = (path: string) => requestsTo(path).flatMap(({ accepted, body }) => (accepted ? body : []));
  const events = (path: string): any[] => bodies(path).flatMap((body) => JSON.parse(body).data.events);
  /** The events of a JSON Notifier, each as its type and Stack. */
  const heard = (path: string) => events(path).map(({ type, stack }) => `${type} ${stack}`);
  return {
    address,
    answers,
    requestsTo,
    bodies,
    events,
    heard,
    urlOf: (path: string) => `${tls ? 'https' : 'http'}://${address}/${path}/SECRET-PATH`,
    hears: (path: string, what: string) => until(() => events(path)[heard(path).lastIndexOf(what)]),
  };
}
