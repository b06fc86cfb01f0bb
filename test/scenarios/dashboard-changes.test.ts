import { mkdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Dashboard, TokenLogin } from '@terrapulse/dashboard';
import { ROOT } from '@terrapulse/tools';
import type { Page } from 'playwright-core';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { closeBrowser, openPage, shows } from '../support/browser';
import { person } from '../support/dashboard-api';
import { listen } from '../support/listen';
import { Machine } from '../support/machine';
import { changes, storeRun, storeStack } from '../support/stored-previews';
import { until } from '../support/wait';

afterAll(closeBrowser);

/** Serves the dashboard from this process, so that a test can change the person's roles and disturb the stream. */
async function serve() {
  const machine = new Machine();
  mkdirSync(machine.dataDir);
  const { store } = machine;
  await storeRun(store, 'app-1', {
    phase: 'AwaitingApproval',
    plan: { id: 'plan-1', changes: changes({ create: 1 }) },
  });
  await storeStack(store, 'app', {}, { lastRun: { name: 'app-1' } });
  const ann = person('ann', store, 'default');
  const authentication = new TokenLogin(ann.caller);
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const dashboard = new Dashboard({
    installation: { description: 'here', storageWarning: () => undefined },
    authentication,
    watched: { store, scopes: [undefined], heartbeats: async () => undefined },
    pageDir: join(ROOT, 'dist/apps/dashboard'),
    signal: stopping.signal,
  });
  const network = { streams: new Set<any>(), holdsStreams: false };
  const server = createServer((request, response) => {
    if (request.url !== '/api/changes') return dashboard.handle(request, response);
    network.streams.add(response.on('close', () => network.streams.delete(response)));
    if (!network.holdsStreams) dashboard.handle(request, response);
  });
  const page = await openPage(authentication.linkAt(`http://${await listen(server)}`));
  await shows(page, '1 Stack');
  await until(() => network.streams.size === 1);
  return { store, ann, network, page };
}

async function newTab(page: Page, path = '/') {
  const tab = await page.context().newPage();
  await tab.goto(new URL(path, page.url()).href);
  return tab;
}

/** Headless Chromium shows every tab, so this imitates what a browser does when it hides or shows one. */
const setHidden = (page: Page, value: boolean) =>
  page.evaluate(`Object.defineProperty(document, 'hidden', { value: ${value}, configurable: true });
    document.dispatchEvent(new Event('visibilitychange'))`);

it('serves eight tabs from one stream, which moves when its tab closes, and rests while all are hidden', async () => {
  const { store, network, page } = await serve();
  const tabs: Page[] = [];
  while (tabs.length < 7) tabs.push(await newTab(page));
  await storeStack(store, 'second');
  for (const tab of [page, ...tabs]) await shows(tab, '2 Stacks');
  expect(network.streams.size).toBe(1);

  await page.close();
  await storeStack(store, 'third');
  for (const tab of tabs) await shows(tab, '3 Stacks');

  for (const tab of tabs) await setHidden(tab, true);
  await until(() => network.streams.size === 0);
  await storeStack(store, 'fourth');
  await setHidden(tabs[3]!, false);
  await shows(tabs[3]!, '4 Stacks');
});

it('says when its stream is lost, misses nothing meanwhile, and drops the rows of a lost role', async () => {
  const { store, ann, network, page } = await serve();
  const review = await newTab(page, '/review');
  await shows(review, 'of_app');
  network.holdsStreams = true;
  for (const stream of network.streams) stream.destroy();
  await storeStack(store, 'second');
  for (const tab of [page, review]) await shows(tab.getByRole('alert'), 'No answer');

  network.holdsStreams = false;
  for (const stream of network.streams) stream.destroy();
  await shows(page, '2 Stacks');
  await page.getByRole('alert').waitFor({ state: 'detached' });

  ann.grants.clear();
  await shows(page, 'There are no Stacks');
  await shows(review, 'No plan is waiting');
});
