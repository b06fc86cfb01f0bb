import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Hono } from 'hono';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Dashboard } from './dashboard';
import { apiRoutes } from './http/api';
import { resolveCaller, TokenLogin } from './http/authentication';
import { SharedCache } from './objects/shared-cache';

const INSTALLATION = { description: 'here', storageWarning: () => undefined };
const WATCHED: any = { scopes: [undefined] };
const { signal } = new AbortController();

const callerNamed = (name: string): any => ({
  whoAmI: async () => name,
  store: { get: async (_type, ref) => ({ metadata: ref }) },
  runOnce: vi.fn(async () => ({ metadata: { name: `run-of-${name}` } })),
});

async function serve() {
  const pageDir = mkdtempSync(join(tmpdir(), 'page-'));
  mkdirSync(join(pageDir, 'assets'));
  for (const file of ['index.html', 'assets/a.js']) writeFileSync(join(pageDir, file), file);
  const authentication = new TokenLogin(callerNamed('ann'));
  const dashboard = new Dashboard({
    installation: INSTALLATION,
    authentication,
    watched: WATCHED,
    pageDir,
    signal,
  });
  const server = createServer(dashboard.handle).listen(0, '127.0.0.1');
  onTestFinished(() => {
    server.close().closeAllConnections();
    rmSync(pageDir, { recursive: true });
  });
  await once(server, 'listening');
  const { origin, hash } = new URL(authentication.linkAt(`http://127.0.0.1:${(server.address() as any).port}`));
  const headers = { authorization: `Bearer ${hash.replace('#token=', '')}` };
  return (path: string, init?: object) => fetch(origin + path, { headers, ...init });
}

it.each([
  ['/', 200, 'text/html; charset=utf-8'],
  ['/runs/team/app-1', 200, 'text/html; charset=utf-8'],
  ['/review', 200, 'text/html; charset=utf-8'],
  ['/pull-requests/team/pr-1', 200, 'text/html; charset=utf-8'],
  ['/nowhere', 404, 'text/html; charset=utf-8'],
  ['/line%0Abreak', 404, 'text/html; charset=utf-8'],
  ['/assets/a.js', 200, 'text/javascript; charset=utf-8'],
  ['/assets/b.js', 404, 'application/json'],
  ['/api/session', 200, 'application/json'],
  ['/api/nothing', 404, 'application/json'],
  ['/api/stacks/team/a%2Fb', 404, 'application/json'],
])('answers %s with status %i and the security headers', async (path, status, type) => {
  const response = await (await serve())(path);
  expect(response.status).toBe(status);
  expect(Object.fromEntries(response.headers)).toMatchObject({
    'content-type': type,
    'content-security-policy': expect.stringContaining("default-src 'none'"),
    'cache-control': 'no-store',
  });
});

it.each(['/api/session', '/%61pi/session', '/api/stacks/team/a%0Ab'])('requires the token for %s', async (path) => {
  expect((await (await serve())(path, { headers: {} })).status).toBe(401);
});

it('refuses an action whose body is too large or of unknown length', async () => {
  const send = await serve();
  const post = async (body: unknown) =>
    (await send('/api/stacks/team/app/runs', { method: 'POST', body, duplex: 'half' })).status;
  expect(await post('{}')).toBe(200);
  expect(await post(new Blob(['{}']).stream())).toBe(409);
  expect(await post('{}'.padEnd(1024 * 1024 + 1))).toBe(409);
});

it("acts as each request's own Caller, and never gives one Caller the result of another's action", async () => {
  const callers = { ann: callerNamed('ann'), bob: callerNamed('bob') };
  const app = new Hono()
    .use(resolveCaller(async (request) => callers[request.header('user')!]))
    .route('/', apiRoutes(INSTALLATION, new SharedCache(WATCHED, signal)));
  const body = JSON.stringify({ requestId: 'same' });
  for (const user of ['ann', 'bob', 'ann']) {
    const headers = { user, 'content-length': String(body.length) };
    expect(await (await app.request('/session', { headers })).json()).toEqual({ target: 'here', user });
    const planned = await app.request('/stacks/team/app/runs', { method: 'POST', headers, body });
    expect(await planned.json()).toEqual({ run: `run-of-${user}` });
  }
  expect(callers.ann.runOnce).toHaveBeenCalledOnce();
});
