import { StoreError } from '@terrapulse/platform';
import { Hono } from 'hono';
import { expect, it, onTestFinished, vi } from 'vitest';
import { callerOf } from '../caller';
import { SharedCache } from '../objects/shared-cache';
import { apiRoutes } from './api';

function setUp() {
  const metadata = (name: string) => ({ namespace: 'dev', name, uid: name });
  const objects = new Map<string, any>([
    ['app', { metadata: metadata('app'), spec: {}, status: { lastRun: { name: 'app-2' } } }],
    ...['app-1', 'app-2'].map((name): any => [
      name,
      { metadata: metadata(name), spec: { stack: 'app' }, status: { phase: 'Failed', trigger: 'Created' } },
    ]),
  ]);
  const update = async (_type, object) => (objects.set(object.metadata.name, object), object);
  const store: any = {
    get: async (_type, { name }) => objects.get(name),
    list: async () => [],
    update,
    create: async (type, object) => {
      if (objects.has(object.metadata.name)) throw new StoreError('AlreadyExists', 'It exists');
      return update(type, object);
    },
  };
  const [may, stopping] = [vi.fn(async () => false), new AbortController()];
  const { signal } = stopping;
  onTestFinished(() => stopping.abort());
  /** Each request to a replica comes from a new session. */
  const replica = () =>
    new Hono<any>()
      .use((c, next) => {
        const user = c.req.header('user') ?? 'ann';
        c.set('user', user);
        c.set('caller', callerOf({ store, may, signal, whoAmI: async () => user }));
        return next();
      })
      .route('/', apiRoutes({ description: '', storageWarning: () => undefined }, new SharedCache({} as any, signal)))
      .onError(({ message }, c) => c.json({ message }, 500));
  async function post(path: string, fields: object, user = 'ann'): Promise<any> {
    const body = JSON.stringify({ requestId: 'one', ...fields });
    const headers = { user, 'content-length': String(body.length) };
    return (await replica().request(path, { method: 'POST', headers, body })).json();
  }
  return { objects, may, replica, post };
}

it.each(['/stacks/dev/app/runs', '/stacks/dev/app/recover', '/runs/dev/app-1/again'])(
  'creates one Run for a request to %s that is resent to another replica',
  async (path) => {
    const { objects, post } = setUp();
    const first = await post(path, { uid: 'app-1' });
    expect(first).toEqual({ run: expect.stringMatching(/^app-run-[0-9a-f]{5}$/) });
    expect(await post(path, { uid: 'app-1' })).toEqual(first);
    expect(objects.size).toBe(4);
    await post(path, { uid: 'app-1', requestId: 'two' });
    await post(path, { uid: 'app-1' }, 'bob');
    expect(objects.size).toBe(6);
  },
);

it("does not take another request's Run for its own because of its name", async () => {
  const { objects, post } = setUp();
  const first = await post('/stacks/dev/app/runs', {});
  objects.get(first.run).metadata.annotations = {};
  const second = await post('/stacks/dev/app/runs', {});
  expect(second.run).not.toBe(first.run);
  expect(await post('/stacks/dev/app/runs', {})).toEqual({ run: second.run });
});

it('creates no one-off Run for a resent retry, after the Stack has moved on', async () => {
  const { objects, post } = setUp();
  expect(await post('/runs/dev/app-2/again', { uid: 'app-2' })).toEqual({});
  objects.get('app').status.lastRun.name = 'app-3';
  expect(await post('/runs/dev/app-2/again', { uid: 'app-2' })).toEqual({});
  expect(objects.size).toBe(3);
});

it.each([`dev/${'a'.repeat(254)}`, `${'a'.repeat(64)}/app`])(
  'asks nothing about a name that is too long',
  async (ref) => {
    const { may, replica } = setUp();
    expect(await (await replica().request(`/runs/${ref}`)).json()).toEqual({
      message: 'No object can have that name.',
    });
    expect(may).not.toHaveBeenCalled();
  },
);

it("counts a user's streams across sessions", async () => {
  const app = setUp().replica();
  const open = (user: string) => app.request('/changes', { headers: { user } });
  const first = await open('ann');
  for (let count = 1; count < 100; count++) expect((await open('ann')).status).toBe(200);
  expect(await (await open('ann')).text()).toContain('100 browsers');
  expect((await open('bob')).status).toBe(200);
  await first.body!.cancel();
  expect((await open('ann')).status).toBe(200);
});
