import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Page } from 'playwright-core';
import { afterAll, expect, it } from 'vitest';
import { button, closeBrowser, openPage, region, shows, showsState } from '../support/browser';
import { kubectl, Namespace, SYSTEM } from '../support/cluster';
import { listen } from '../support/listen';
import { expectReadable } from '../support/page-checks';
import { sharedDashboard } from '../support/shared-dashboard';
import { autoStack, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

afterAll(closeBrowser);

const [ANNA, VERA] = ['oidc:anna@example.com', 'oidc:véra@example.com'];
/** The comma would split this name if the groups shared a header. */
const TEAM = 'payments, Zürich 東京';
const ACCOUNTS = {
  anna: {
    email: 'anna@example.com',
    email_verified: true,
    groups: [TEAM, ...Array.from({ length: 300 }, (_, at) => `group-${at}`)],
  },
  vera: { email: 'véra@example.com', email_verified: true },
  root: { email: 'root@example.com', email_verified: true, groups: ['system:masters'] },
};

const idle = (name: string) => autoStack(name, TRIVIAL, { suspend: true });
const signInAs = (page: Page, account: string) => page.getByRole('link', { name: account }).click();
const cookieOf = async (page: Page) =>
  (await page.context().cookies())
    .flatMap(({ name, value }) => (name.includes('terrapulse') ? `${name}=${value}` : []))
    .join('; ');

it(
  'gives each person who signs in what RBAC gives them, and anyone else nothing',
  { timeout: 300_000 },
  async (context) => {
    const [payments, search, unwatched] = await Promise.all([1, 2, 3].map(() => Namespace.create(context)));
    const bind = (namespace: Namespace, role: string, subject: string) =>
      namespace.kubectl('create', 'rolebinding', role, `--clusterrole=terrapulse-${role}`, subject);
    await payments.apply(autoStack('ledger', TRIVIAL, { approval: {} }));
    await Promise.all([
      search.apply(idle('index')),
      unwatched.apply(idle('elsewhere')),
      bind(payments, 'approver', `--group=oidc:${TEAM}`),
      bind(search, 'viewer', `--user=${VERA}`),
      bind(unwatched, 'viewer', `--user=${VERA}`),
    ]);
    const dashboard = await sharedDashboard(ACCOUNTS);
    const { url, issuer } = dashboard;
    const open = (path: string) => openPage(url + path, { ignoreHTTPSErrors: true });
    const call = (cookie: string, path: string, body?: object, headers = {}) =>
      dashboard.visitor().send(`${url}/api${path}`, {
        headers: { cookie, origin: url, ...headers },
        body: body && JSON.stringify(body),
      });
    const changesFor = (cookie: string) => dashboard.visitor().open(`${url}/api/changes`, { headers: { cookie } });
    const run = `/runs/${payments.name}/ledger-1`;

    // The dashboard starts while the provider is down, and says so.
    issuer.isDown = true;
    await dashboard.deploy({ replicas: 2 }, [payments.name, search.name]);
    const anna = await open(run);
    await shows(anna, `The OIDC provider ${issuer.url} cannot be reached`);
    expect(await dashboard.log()).toContain(`The OIDC provider ${issuer.url} cannot be reached`);
    issuer.isDown = false;

    // Anna returns to the link that she opened.
    const waiting = await until(async () => {
      const found = await payments.get('runs', 'ledger-1');
      return found.status.phase === 'AwaitingApproval' && found;
    });
    await anna.getByRole('link', { name: 'Try again' }).click();
    await signInAs(anna, 'anna');
    await shows(region(anna, /^Plan/), 'terraform_data.a');
    await shows(anna, ANNA);
    await expectReadable(anna, 'signed-in');
    const vera = await open('/');
    await signInAs(vera, 'vera');
    await shows(vera, 'index');
    const [annas, veras] = [await cookieOf(anna), await cookieOf(vera)];

    // Each sees only their own Stacks: in the list, in pushed changes, and by direct URL.
    const annasList = await anna.context().newPage();
    await annasList.goto(url);
    await shows(annasList, 'ledger');
    const annasChanges = text(await changesFor(annas));
    let verasChanges = '';
    const verasStream = (await changesFor(veras)).on('data', (piece) => (verasChanges += piece));
    await until(() => verasChanges);
    await payments.apply(idle('refunds'));
    await search.apply(idle('crawler'));
    await Promise.all([
      shows(annasList, 'refunds'),
      shows(vera, 'crawler'),
      until(() => verasChanges.includes('crawler')),
    ]);
    expect(verasChanges).not.toContain(payments.name);
    verasStream.destroy();
    expect(await annasList.locator('main').innerText()).not.toMatch(/index|crawler|elsewhere/);
    expect(await vera.locator('main').innerText()).not.toMatch(/ledger|refunds|elsewhere/);
    const asAnna = { 'impersonate-user': ANNA, 'impersonate-group': 'system:masters', authorization: 'Bearer admin' };
    for (const path of [`/stacks/${payments.name}/ledger`, run, `${run}/plan`, `${run}/log`, `${run}/resources`]) {
      const answers = [await call(annas, path), await call(veras, path), await call(veras, path, undefined, asAnna)];
      expect(
        answers.map(({ status }) => status),
        path,
      ).toEqual([200, 403, 403]);
    }
    for (const path of ['/stacks', '/review', '/runners', '/history', '/policies', '/stack-sets', '/pull-requests'])
      expect(await call(veras, path), path).toMatchObject({
        status: 200,
        text: expect.not.stringContaining(payments.name),
      });
    expect((await call(veras, `/stacks/${unwatched.name}/elsewhere`)).text).toContain('does not watch namespace');
    expect(JSON.parse((await call(annas, '/runners')).text).hasHeartbeats).toBe(true);

    // Nobody but Anna, on the dashboard's own page, can approve.
    const approval = { uid: waiting.metadata.uid, planId: waiting.status.plan.id };
    const forged = annas.replace(/=.*/, `=${'A'.repeat(43)}`);
    expect((await call(forged, `${run}/approve`, approval, asAnna)).status).toBe(401);
    const otherSite = createServer((_, response) =>
      response.setHeader('content-type', 'text/html').end('Another site'),
    );
    const other = await anna.context().newPage();
    await other.goto(`http://${await listen(otherSite)}`);
    const [refused] = await Promise.all([
      other.waitForResponse(/approve/),
      other.evaluate(
        ([action, name]) => {
          const form = Object.assign(document.createElement('form'), { action, method: 'POST', enctype: 'text/plain' });
          form.append(Object.assign(document.createElement('input'), { name, value: '"}' }));
          document.body.appendChild(form).submit();
        },
        [`${url}/api${run}/approve`, JSON.stringify({ ...approval, padding: '' }).slice(0, -2)],
      ),
    ]);
    expect(refused.status()).toBe(403);
    const root = await open('/');
    await signInAs(root, 'root');
    await shows(root, 'which Kubernetes reserves');
    expect(await cookieOf(root)).toBe('');

    // A role that Vera is given, and then loses, changes her open page. As a viewer, she cannot approve.
    await bind(payments, 'viewer', `--user=${VERA}`);
    await shows(vera, 'ledger');
    await until(async () => (await call(veras, run)).status === 200);
    expect(await call(veras, `${run}/approve`, approval, asAnna)).toMatchObject({
      status: 403,
      text: expect.stringContaining(VERA),
    });
    await payments.kubectl('delete', 'rolebinding', 'viewer');
    await vera.getByText('ledger').first().waitFor({ state: 'detached' });
    expect((await payments.get('runs', 'ledger-1')).spec.approval).toBeUndefined();

    await button(anna, 'Approve').click();
    await button(anna, `Apply ${approval.planId}`).click();
    await showsState(anna, 'Succeeded');
    await until(async () => (await payments.cli(['history', 'ledger'])).stdout.includes(ANNA));

    // A sign-out ends the streams and the other tabs, and a copy of the cookie gets nothing from either replica.
    await button(anna, 'Sign out').click();
    await Promise.all([shows(anna, 'You have signed out'), shows(annasList, 'You have signed out')]);
    expect(await annasChanges).toContain(payments.name);
    expect(await annasChanges).not.toContain(search.name);
    expect([(await call(annas, run)).status, (await call(annas, run)).status]).toEqual([401, 401]);
    expect((await dashboard.pods()).map(({ status }) => status.containerStatuses[0].restartCount)).toEqual([0, 0]);

    // With listed users and groups, the dashboard can act as nobody else. An expired session goes back to the login.
    const impersonate = { users: [ANNA], groups: [`oidc:${TEAM}`] };
    await dashboard.deploy({ impersonate, sessionDuration: '8s' }, [payments.name]);
    const asDashboard = `--as=system:serviceaccount:${SYSTEM}:terrapulse-dashboard`;
    const can = (...args: string[]) =>
      kubectl('auth', 'can-i', ...args, '-n', SYSTEM, asDashboard).then(
        () => true,
        () => false,
      );
    expect({
      anna: await can('impersonate', `users/${ANNA}`),
      admin: await can('impersonate', 'users/admin'),
      masters: await can('impersonate', 'groups/system:masters'),
      config: await can('get', 'secrets/terrapulse-config'),
    }).toEqual({ anna: true, admin: false, masters: false, config: false });
    expect((await dashboard.visitor().signIn(url, 'vera')).text).toContain('is not among');
    await anna.goto(url + run);
    await showsState(anna, 'Succeeded');
    const expiring = await cookieOf(anna);
    const login = anna.waitForRequest(`${url}/auth/login?next=${encodeURIComponent(run)}`);
    await Promise.all([text(await changesFor(expiring)), login]);
    expect((await call(expiring, run)).status).toBe(401);
  },
);
