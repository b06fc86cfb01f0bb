// The shared dashboard's login, in this process, against a real OIDC provider. The cluster suite tests RBAC.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { brotliDecompressSync } from 'node:zlib';
import { callerOf, Dashboard, loginSettings, OidcLogin } from '@terrapulse/dashboard';
import { SqliteStore } from '@terrapulse/local';
import { SECRETS, StoreError } from '@terrapulse/platform';
import { expect, it, onTestFinished, vi } from 'vitest';
import { certificateFor } from '../support/hosts';
import { listen } from '../support/listen';
import { scratchDir } from '../support/machine';
import { CLIENT, startIssuer, Visitor } from '../support/oidc';

const SESSION = '__Host-terrapulse-session';
const SECRET = { namespace: 'default', name: 'sessions' };
const ACCOUNTS = {
  ann: { email: 'ann@example.com', email_verified: true, groups: ['dev'] },
  joiner: { email: 'j@example.com', email_verified: true, groups: Array.from({ length: 1000 }, () => randomUUID()) },
  unverified: { email: '<b>ann</b>@example.com', email_verified: false },
  root: { email: 'root@example.com', email_verified: true, groups: ['dev', 'system:masters'] },
};

async function setUp({ values = {}, thinTokens = false } = {}) {
  const dir = scratchDir();
  writeFileSync(join(dir, 'index.html'), 'the page, with login {login}');
  const store = new SqliteStore(join(dir, 'store.db'));
  await store.create(SECRETS, { metadata: SECRET });
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const { key, ca } = certificateFor('127.0.0.1');
  const server = createServer({ key, cert: ca }, (request, response) => site.serving.handle(request, response));
  const url = `https://${await listen(server)}`;
  const issuer = await startIssuer({ dashboardUrl: url, accounts: ACCOUNTS, thinTokens });
  const logger = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const callers: any[] = [];

  /** Starts a replica. It shares nothing with the others but the store. */
  function replica({ secret = CLIENT.secret, caBundle = issuer.ca, ...changed }: any = {}) {
    const { signal } = stopping;
    const oidc = { issuer: issuer.url, clientId: CLIENT.id };
    const login = new OidcLogin({
      settings: loginSettings.parse({ url, oidc, ...values, ...changed }),
      clientSecret: async () => secret,
      callerFor: (identity, signal) => {
        callers.push({ ...identity, signal });
        return callerOf({ store, signal, whoAmI: async () => identity.user, may: async () => true });
      },
      sessionSecret: { store, ref: SECRET },
      network: { caBundle },
      guard: { allowsLoopback: true },
      logger,
      signal,
    });
    const { handle } = new Dashboard({
      installation: { description: 'here', storageWarning: () => undefined },
      authentication: login,
      watched: { store, scopes: [undefined], heartbeats: async () => undefined },
      pageDir: dir,
      signal,
    });
    return { handle, login };
  }
  const visitor = () => new Visitor(`${ca}${issuer.ca}`);
  const site = {
    serving: replica(),
    ...{ url, issuer, store, logger, callers, replica, visitor },
    statusFor: async (cookie: string) => (await visitor().send(`${url}/api/session`, { headers: { cookie } })).status,
    signOut: (who: Visitor) => who.send(`${url}/api/sign-out`, { headers: { origin: url }, body: '{}' }),
    async signedIn(account = 'ann') {
      const who = visitor();
      expect((await who.signIn(url, account)).next).toBe(`${url}/`);
      return who;
    },
  };
  return site;
}

it('signs a person in, and returns to the link that they opened', async () => {
  const { url, visitor, callers, store } = await setUp();
  const ann = visitor();
  const link = `${url}/runs/team/app-1?q=a%20b&tab=log`;
  const { next, headers } = await ann.signIn(link, 'ann');
  expect(next).toBe(link);
  expect(headers['set-cookie']!.at(-1)).toMatch(
    /^__Host-terrapulse-session=[\w-]{43}; Max-Age=28800; Path=\/; HttpOnly; Secure; SameSite=Lax$/,
  );
  expect([...ann.cookiesFor(url).keys()]).toEqual([SESSION]);
  expect((await ann.send(link)).text).toBe('the page, with login oidc');
  expect(JSON.parse((await ann.send(`${url}/api/session`)).text).user).toBe('oidc:ann@example.com');
  expect(callers).toMatchObject([{ user: 'oidc:ann@example.com', groups: ['oidc:dev'] }]);
  const stored = brotliDecompressSync(
    Buffer.from((await store.get(SECRETS, SECRET))!.data!['sessions.json.br'], 'base64'),
  );
  expect(String(stored)).toContain('ann@example.com');
  expect(String(stored)).not.toContain(ann.cookiesFor(url).get(SESSION));

  for (const elsewhere of [
    'https://other.test/',
    '//other.test',
    '/\\other.test',
    '/\t/other.test',
    '@other.test',
    '.other.test',
    '/auth/login',
    `/${'a'.repeat(1000)}`,
  ])
    expect((await ann.send(`${url}/auth/login?next=${encodeURIComponent(elsewhere)}`)).next, elsewhere).toBe(`${url}/`);
});

it('takes its URL from its settings, and not from headers', async () => {
  const { url, visitor } = await setUp();
  const headers = { 'x-forwarded-host': 'other.test', 'x-forwarded-proto': 'http', forwarded: 'host=other.test' };
  expect((await visitor().send(`${url}/graph`, { headers })).next).toBe(`${url}/auth/login?next=%2Fgraph`);
  const { next } = await visitor().send(`${url}/auth/login`, { headers });
  expect(new URL(next!).searchParams.get('redirect_uri')).toBe(`${url}/auth/callback`);
});

it('reads 1,000 groups from the UserInfo endpoint, and keeps them out of the cookie', async () => {
  const { url, signedIn, callers } = await setUp({ thinTokens: true });
  const joiner = await signedIn('joiner');
  await joiner.send(`${url}/api/session`);
  expect(callers[0].groups).toEqual(ACCOUNTS.joiner.groups.map((group) => `oidc:${group}`).sort());
  expect(joiner.cookieHeader(url).length).toBeLessThan(100);
});

it('refuses a login that is unverified, reserved, denied, foreign, altered or replayed, and says why', async () => {
  const site = await setUp();
  const { url, visitor, issuer } = site;
  const refuses = async (who: Visitor, callback: string, status: number, cause: string) => {
    const response = await who.send(callback);
    expect(response).toMatchObject({ status, text: expect.stringContaining(cause) });
    expect(who.cookiesFor(url).has(SESSION)).toBe(false);
  };
  const attempt = async (account: string, status: number, cause: string, edit = (start: string) => start) => {
    const who = visitor();
    const { next } = await who.send(`${url}/auth/login`);
    await refuses(who, await who.reachCallback(edit(next!), account), status, cause);
  };
  await attempt('unverified', 403, '&quot;&lt;b&gt;ann&lt;/b&gt;@example.com&quot; is verified');
  await attempt('root', 403, 'which Kubernetes reserves');
  await attempt('nobody', 401, 'access_denied');
  await attempt('ann', 401, 'nonce', (start) => start.replace('nonce=', 'nonce=x'));
  await attempt('ann', 401, 'did not begin this login', (start) => start.replace('state=', 'state=x'));
  await attempt('ann', 401, 'invalid_grant', (start) =>
    start.replace(/challenge=[^&]+/, `challenge=${'a'.repeat(43)}`),
  );
  await refuses(visitor(), await visitor().reachCallback(url, 'ann'), 401, 'did not begin this login');

  issuer.editToken = (token) => {
    const [header, payload, signature] = token.split('.');
    const forged = Buffer.from(payload, 'base64url').toString().replace('ann@', 'boss@');
    return [header, Buffer.from(forged).toString('base64url'), signature].join('.');
  };
  await attempt('ann', 401, 'signature verification failed');
  issuer.editToken = (token) => token;

  const [ann, copier] = [visitor(), visitor()];
  const callback = await ann.reachCallback(url, 'ann');
  for (const [name, value] of ann.cookiesFor(url)) copier.cookiesFor(url).set(name, value);
  expect((await ann.send(callback)).status).toBe(302);
  await refuses(copier, callback, 401, 'invalid_grant');

  site.serving = site.replica({ secret: 'wrong' });
  await attempt('ann', 401, 'invalid_client');
});

it('lets several tabs sign in at once, and limits the cookies of abandoned logins', async () => {
  const { url, visitor, statusFor } = await setUp();
  const ann = visitor();
  for (let abandoned = 0; abandoned < 10; abandoned++) await ann.send(`${url}/auth/login`);
  expect(ann.cookiesFor(url).size).toBe(4);
  const [first, second] = [
    await ann.reachCallback(`${url}/graph`, 'ann'),
    await ann.reachCallback(`${url}/review`, 'ann'),
  ];
  expect((await ann.send(second)).next).toBe(`${url}/review`);
  const replaced = ann.cookieHeader(url);
  expect((await ann.send(first)).next).toBe(`${url}/graph`);
  expect({ replaced: await statusFor(replaced), current: await statusFor(ann.cookieHeader(url)) }).toEqual({
    replaced: 401,
    current: 200,
  });
});

it('shares sessions among replicas and restarts, until a sign-out or a change of settings', async () => {
  const site = await setUp();
  const { url, statusFor, callers } = site;
  const [one, other] = [site.serving, site.replica()];
  const [ann, elsewhere] = await Promise.all([site.signedIn(), site.signedIn()]);
  const [copied, kept] = [ann.cookieHeader(url), elsewhere.cookieHeader(url)];
  site.serving = other;
  expect(await statusFor(copied)).toBe(200);
  site.serving = one;
  expect((await site.signOut(ann)).status).toBe(200);
  expect(ann.cookieHeader(url)).toBe('');
  for (site.serving of [other, one, site.replica()])
    expect({ copied: await statusFor(copied), kept: await statusFor(kept) }).toEqual({ copied: 401, kept: 200 });
  expect(callers.map(({ signal }) => signal.aborted)).toEqual([true, true, false, false, false]);
  site.serving = site.replica({ impersonate: { users: ['oidc:bob@example.com'] } });
  expect(await statusFor(kept)).toBe(401);
});

it('ends a session when it expires', async () => {
  const { url, signedIn, statusFor, callers } = await setUp({ values: { sessionDuration: '4s' } });
  const cookie = (await signedIn()).cookieHeader(url);
  expect(await statusFor(cookie)).toBe(200);
  await once(callers[0].signal, 'abort');
  expect(await statusFor(cookie)).toBe(401);
});

it("ends a person's oldest session at their eleventh login, and nobody else's", async () => {
  const { url, signedIn, statusFor } = await setUp();
  const earlier = await Promise.all([signedIn('joiner'), signedIn()]);
  const later = await Promise.all(Array.from({ length: 10 }, () => signedIn()));
  const statuses = await Promise.all([...earlier, ...later].map((who) => statusFor(who.cookieHeader(url))));
  expect(statuses).toEqual([200, 401, ...later.map(() => 200)]);
});

it('answers only to its own page, and only to the cookie', async () => {
  const { url, signedIn, statusFor, visitor } = await setUp();
  const ann = await signedIn();
  const others = [
    {},
    { origin: 'null' },
    { origin: 'https://other.test' },
    { origin: url, 'sec-fetch-site': 'same-site' },
  ];
  for (const headers of others)
    expect((await ann.send(`${url}/api/sign-out`, { headers, body: '{}' })).status, JSON.stringify(headers)).toBe(403);
  expect((await ann.send(`${url}/api/session`, { headers: { 'sec-fetch-site': 'cross-site' } })).status).toBe(403);
  const token = ann.cookiesFor(url).get(SESSION)!;
  expect(await statusFor(`${SESSION}=${token}`)).toBe(200);
  for (const cookie of ['', `${SESSION}=`, `${SESSION}=${token}x`, `${SESSION}=%ff`, `terrapulse-session=${token}`])
    expect(await statusFor(cookie), cookie).toBe(401);
  const headers = { authorization: `Bearer ${token}`, 'impersonate-user': 'oidc:ann@example.com' };
  for (const path of ['/api/session', '/%61pi/session', '/api/stacks/team/a%0Ab'])
    expect((await visitor().send(url + path, { headers })).status, path).toBe(401);
});

it('says that the provider cannot be reached, stays healthy, and recovers', async () => {
  const site = await setUp();
  const { url, issuer, visitor, logger } = site;
  const unreachable = expect.stringContaining(`The OIDC provider ${issuer.url} cannot be reached: socket hang up.`);
  issuer.isDown = true;
  await site.serving.login.checkProvider();
  expect(logger.error).toHaveBeenCalledExactlyOnceWith({}, unreachable);
  expect(await visitor().send(`${url}/auth/login`)).toMatchObject({ status: 503, text: unreachable });
  expect((await visitor().send(`${url}/healthz`)).status).toBe(200);
  issuer.isDown = false;
  await site.signedIn();
  site.serving = site.replica({ caBundle: '' });
  expect((await visitor().send(`${url}/auth/login`)).text).toMatch(/cannot be reached: self.signed certificate/);
});

it('lets nobody in while the sessions cannot be read, and does not report a sign-out that failed', async () => {
  const site = await setUp();
  const ann = await site.signedIn();
  const down = new StoreError('Unavailable', 'The store is down.');
  vi.spyOn(site.store, 'update').mockRejectedValue(down);
  expect((await site.signOut(ann)).status).toBe(503);
  expect(ann.cookiesFor(site.url).has(SESSION)).toBe(true);
  vi.spyOn(site.store, 'get').mockRejectedValue(down);
  await expect.poll(() => site.statusFor(ann.cookieHeader(site.url)), { timeout: 60_000 }).toBe(503);
});
