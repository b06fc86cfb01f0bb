import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { STACKS } from '@terrapulse/api';
import { expect, it, onTestFinished, vi } from 'vitest';
import { ApiClient } from '../api/client';
import { AccessReviews } from './access-reviews';
import { ImpersonatingClient } from './impersonating-client';

const NAMESPACES = Array.from({ length: 1000 }, (_, at) => `ns-${at}`);
const SUBJECTS = {
  'ns-1': { kind: 'User', name: 'ann' },
  'ns-2': { kind: 'Group', name: 'dev' },
  'ns-3': { kind: 'Group', name: 'system:authenticated' },
  'ns-4': { kind: 'ServiceAccount', name: 'ann' },
};

/** Stands in for an API server, to count the reviews. The cluster suite tests the answers of a real one. */
async function setUp() {
  const api = { reviewed: [] as string[], isDown: false, allows: (namespace?: string) => namespace !== undefined };
  const items = NAMESPACES.map((namespace) => ({
    metadata: { namespace, name: 'team', resourceVersion: '1' },
    subjects: [SUBJECTS[namespace] ?? { kind: 'User', name: 'someone' }],
  }));
  const server = createServer(async (request, response) => {
    if (request.url!.includes('sendInitialEvents')) return response.writeHead(400).end();
    if (request.url!.includes('watch=')) return response.flushHeaders();
    if (request.method === 'GET') return response.end(JSON.stringify({ metadata: { resourceVersion: '1' }, items }));
    if (api.isDown) return response.writeHead(500).end();
    const { namespace } = ((await json(request)) as any).spec.resourceAttributes;
    api.reviewed.push(`${request.headers['impersonate-user']} ${namespace ?? '*'}`);
    response.end(JSON.stringify({ status: { allowed: api.allows(namespace) } }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stopping = new AbortController();
  onTestFinished(() => {
    stopping.abort();
    server.close().closeAllConnections();
    vi.restoreAllMocks();
  });
  const access: any = {
    server: `http://127.0.0.1:${(server.address() as any).port}`,
    requestOptions: async () => ({}),
  };
  const client = new ApiClient(access);
  const reviews = new AccessReviews(client, () => undefined);
  await reviews.start(stopping.signal);
  /** Returns the namespaces in which a new session of the user may list Stacks. */
  const listable = async (user: string, groups: string[] = []) => {
    const may = reviews.for({ user, groups }, new ImpersonatingClient(client, { user, groups }));
    const answers = await Promise.all(NAMESPACES.map((namespace) => may({ verb: 'list', type: STACKS, namespace })));
    return NAMESPACES.filter((_, at) => answers[at]);
  };
  return { api, listable };
}

it('reviews only the namespaces in which a person has a role, once for all their sessions', async () => {
  const { api, listable } = await setUp();
  const sessions = await Promise.all(Array.from({ length: 20 }, () => listable('ann', ['dev'])));
  expect(sessions).toEqual(sessions.map(() => ['ns-1', 'ns-2', 'ns-3']));
  expect(api.reviewed.sort()).toEqual(['ann *', 'ann ns-1', 'ann ns-2', 'ann ns-3']);
  expect({ bob: await listable('bob'), annAlone: await listable('ann') }).toEqual({
    bob: ['ns-3'],
    annAlone: ['ns-1', 'ns-3'],
  });
  api.allows = () => true;
  expect(await listable('admin')).toEqual(NAMESPACES);
});

it('asks again after 15 s, and rejects if it gets no answer', async () => {
  const { api, listable } = await setUp();
  expect(await listable('bob')).toEqual(['ns-3']);
  vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 15_000);
  api.isDown = true;
  await expect(listable('bob')).rejects.toThrow('Could not review your permissions as bob: 500');
  [api.isDown, api.allows] = [false, () => false];
  await expect.poll(() => listable('bob')).toEqual([]);
});
