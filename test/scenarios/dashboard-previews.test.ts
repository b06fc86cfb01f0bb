import { mkdirSync } from 'node:fs';
import type { Page } from 'playwright-core';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { button, closeBrowser, linkOf, openPage, region, shows } from '../support/browser';
import { Machine } from '../support/machine';
import { expectReadable } from '../support/page-checks';
import {
  DIFFERENCES,
  failure,
  HEAD,
  storeMergedPullRequest,
  storeOpenPullRequest,
  storePullRequest,
  storeRun,
  storeStack,
  URL_OF_7,
} from '../support/stored-previews';

const undos: (() => void | Promise<void>)[] = [];
const machine = new Machine({}, (undo) => undos.unshift(undo));
let address: URL;
const open = (path: string) => openPage(address.origin + path + address.hash);
const link = (scope: Pick<Page, 'getByRole'>, name: string | RegExp) => scope.getByRole('link', { name, exact: true });

// `ui` has no control plane, so nothing tidies away the objects that the tests store.
beforeAll(async () => {
  mkdirSync(machine.dataDir);
  const { store } = machine;
  const previews = { failure: failure('SecretNotFound', 'Secret forge does not exist.', 'Create the Secret.') };
  const spec = { previews: { forge: 'Gitea', secretRef: { name: 'forge' }, useApplyIdentity: true } };
  await storeStack(store, 'app', spec, { previews });
  await storeStack(store, 'web', { ...spec, approval: { mode: 'Reviewed' } });
  await storeRun(store, 'app-1', {});
  await storeMergedPullRequest(store);
  await storeOpenPullRequest(store);
  await storePullRequest(store, 8, {
    phase: 'AwaitingConsent',
    title: `<img src=x> \u202e${'long'.repeat(30)}`,
    message: `It is from a fork. To allow it, comment \`terrapulse plan ${HEAD}\`.`,
    url: 'javascript:alert(1)',
  });
  address = new URL(await linkOf(machine.start('ui', '--local', '--port', '0')));
});

afterAll(async () => {
  await closeBrowser();
  for (const undo of undos) await undo();
});

it('leads from the list to a pull request, with destructive previews first, and on to a plan that cannot be applied', async () => {
  const page = await open('/pull-requests');
  await shows(page, 'Needs consent');
  await expectReadable(page, 'pull-requests');
  await page.getByRole('searchbox').fill('#7 ann');
  await expect.poll(() => page.locator('[data-row]').count()).toBe(1);
  await link(page, /Move the database/).click();

  await shows(page, 'It deletes, replaces or forgets resources in 1 Stack.');
  const names = await page.locator('.preview .name').allInnerTexts();
  expect(names).toEqual(['database', 'queue', 'app', 'cache', 'alerts'].map((name) => `default/${name}`));
  expect(await page.locator('.inline .counts > *').allInnerTexts()).toEqual(['1 to replace', '3 to create']);
  expect(await link(page, 'Open on Gitea').getAttribute('href')).toBe(URL_OF_7);
  const failed = region(page, 'Stack default/queue');
  await shows(failed, 'Unsupported argument');
  expect(await link(failed, 'The log').getAttribute('href')).toBe('/runs/default/queue-pr-7?tab=log');
  await shows(region(page, 'Stack default/database'), 'subnet_id');
  await expectReadable(page, 'pull-request');

  await link(region(page, 'Stack default/database'), 'View the plan').click();
  await shows(page, 'terraform_data.of_database');
  await shows(page, 'is never applied');
  expect(await page.locator('.heading button').count()).toBe(0);
  expect(await link(page, 'a pull request').getAttribute('href')).toBe('/pull-requests/default/infra-7');
  await expectReadable(page, 'run-preview');
});

it("shows a stranger's title as text, and links to nothing but a web page", async () => {
  const page = await open('/pull-requests/default/infra-8');
  await shows(page.getByRole('heading'), '<img src=x> <U+202E>long');
  expect(await link(page, /Open on/).count()).toBe(0);
});

it("lists a Stack's previews apart from its Runs, with the reason why no more are made", async () => {
  // The list of Stacks opens the server's cache of Runs, which holds previews too.
  const page = await open('/');
  await link(page, /default\/ ?app/).click();
  const previews = region(page, 'Pull requests');
  await shows(previews, 'Secret forge does not exist.');
  expect(await previews.getByRole('link').allInnerTexts()).toEqual([
    expect.stringMatching(/Move the database[^]*2 to create/),
  ]);
  expect(await region(page, 'Runs').getByRole('link').allInnerTexts()).toEqual([expect.stringContaining('app-1')]);
  await expectReadable(page, 'stack-previews');
});

it('shows how a merged plan differs from its preview, on the pull request and where the plan is approved', async () => {
  const page = await open('/pull-requests/default/infra-5');
  await shows(page, 'Needs approval');
  expect(await page.getByRole('listitem').allInnerTexts()).toEqual(DIFFERENCES);
  await expectReadable(page, 'pull-request-merged');
  await link(page, 'web-2').click();
  await button(page, 'Approve').waitFor();
  expect(await region(page, 'Review').getByRole('listitem').allInnerTexts()).toEqual(DIFFERENCES);
  await expectReadable(page, 'run-review');
});
