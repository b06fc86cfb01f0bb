import { mkdirSync } from 'node:fs';
import { NOTIFIERS, POLICIES, STACK_SETS, timestamp } from '@terrapulse/api';
import { ApplyRecord } from '@terrapulse/state';
import type { Page } from 'playwright-core';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { button, closeBrowser, linkOf, openPage, region, shows } from '../support/browser';
import { Machine } from '../support/machine';
import { expectReadable } from '../support/page-checks';
import { machineWithOpa } from '../support/opa';
import { inline, onInput, policyManifest, withInput } from '../support/policies';
import { autoStack, list } from '../support/stacks';
import {
  changes,
  failure,
  HEAD,
  preview,
  storePullRequest,
  storeRun,
  storeStack,
  URL_OF_7,
} from '../support/stored-previews';

const DENIAL = { policy: 'default/buckets', effect: 'Deny', message: 'Bucket <img src=x> must not be public.' };
const HOLD = { policy: 'default/buckets', effect: 'Hold', message: 'A database is replaced.' };
const WARNING = { policy: 'default/buckets', effect: 'Warn', message: 'The tag "owner" is missing.' };
const SOON = timestamp(Date.now() + 7_200_000);

const undos: (() => void | Promise<void>)[] = [];
const machine = new Machine({}, (undo) => undos.unshift(undo));
let address: URL;
const open = (path: string) => openPage(address.origin + path + address.hash);
const visit = (page: Page, path: string) => page.goto(address.origin + path);
const results = (page: Page) => region(page, 'Policy results');
const verdict = (...findings: object[]) => ({ policies: ['default/buckets'], rulesHash: 'a', findings });

async function storeWithStatus(type: any, name: string, spec: object, status: any) {
  const created: any = await machine.store.create(type, { metadata: { namespace: 'default', name }, spec } as any);
  const ready = { type: 'Ready', status: status.failure ? 'False' : 'True', reason: 'Checked', message: '' };
  const conditions = [{ ...ready, lastTransitionTime: timestamp(0) }];
  await machine.store.updateStatus(type, { ...created, status: { observedGeneration: 1, conditions, ...status } });
}

// `ui` has no control plane, so nothing changes the objects that the tests store.
beforeAll(async () => {
  mkdirSync(machine.dataDir);
  const { store } = machine;
  const plan = { id: 'plan-1', changes: changes({ create: 1 }) };
  const rejected = failure('PlanRejected', 'A Policy denied the plan.', 'Change the module.');
  const denied = { phase: 'Failed', plan, failure: rejected, policy: verdict(DENIAL, WARNING) };
  await storeRun(store, 'bucket-1', denied);
  await storeRun(store, 'bucket-pr-7', denied);
  const held = { ...plan, hold: 'A Policy holds the plan.' };
  await storeRun(store, 'database-1', { phase: 'AwaitingApproval', plan: held, policy: verdict(HOLD, WARNING) });
  const window = { message: 'Policy default/buckets allows no apply now.', opensAt: SOON };
  await storeRun(store, 'night-1', { phase: 'AwaitingApproval', plan: { ...plan, window }, policy: verdict() });
  await storeStack(store, 'bucket', {}, { lastRun: { name: 'bucket-1' }, failure: rejected });
  await storeStack(store, 'database', {}, { lastRun: { name: 'database-1' } });
  await storePullRequest(store, 7, { stacks: [preview('bucket', { run: 'bucket-pr-7', changes: plan.changes })] });
  await storeStack(store, 'app', {}, { lastRun: { name: 'app-39' } });
  const entries = Array.from({ length: 40 }, (_, at) => ({
    ...{ id: `id-${at}`, action: 'apply', by: `person-${at}`, outcome: 'Succeeded', run: `app-${at}` },
    ...{ startedAt: timestamp(Date.now() - (40 - at) * 86_400_000), revision: `main@sha1:${HEAD}` },
    ...{ changes: plan.changes, pullRequest: at === 39 ? URL_OF_7 : 'javascript:alert(1)' },
  }));
  for (const entry of entries)
    await new ApplyRecord(store, undefined).add({ namespace: 'default', name: 'app' }, [entry]);
  address = new URL(await linkOf(machine.start('ui', '--local', '--port', '0')));
});

afterAll(async () => {
  await closeBrowser();
  for (const undo of undos) await undo();
});

it("shows a rule's message as text on the pages of the Run, the Stack and the pull request, and in Review", async () => {
  const page = await open('/');
  const paths = ['runs/default/bucket-1', 'stacks/default/bucket', 'pull-requests/default/infra-7', 'review'];
  for (const path of paths) {
    await visit(page, `/${path}`);
    await shows(results(page), DENIAL.message);
    await expectReadable(page, `policy-${path.replace(/\/.*/, '')}`);
  }
  await shows(results(page), HOLD.message);

  await visit(page, '/runs/default/database-1');
  await shows(results(page), WARNING.message);
  await button(page, 'Approve').click();
  await shows(page.getByRole('dialog'), HOLD.message);
  await expectReadable(page, 'policy-approve');
  await visit(page, '/runs/default/night-1');
  await shows(page, 'passed default/buckets');
  await shows(page, /allows no apply now\. Opens: .*\(in \dh\)/);
});

it('lists Policies, Notifiers and StackSets with their status, as they appear', async () => {
  const page = await open('/policies');
  await shows(page, 'There is no Policy');
  const windows = [{ kind: 'Allow', schedule: '0 8 * * 1-4', duration: '9h', timeZone: 'Europe/Berlin' }];
  const status = { stacks: 3, rules: ['main.deny'], window: { open: false, until: SOON } };
  await storeWithStatus(POLICIES, 'buckets', { protect: ['aws_db_instance.*'], windows }, status);
  const broken = { failure: failure('InvalidSpec', 'The rules do not compile.', 'Fix the rules.') };
  await storeWithStatus(POLICIES, 'typo', { protect: ['*'] }, broken);
  await storeWithStatus(NOTIFIERS, 'chat', { format: 'Slack', secretRef: { name: 'hook' } }, {});
  for (const text of [/^Ready$/, '3 Stacks', 'main.deny', 'Europe/Berlin', 'No apply may start'])
    await shows(region(page, 'Policy default/buckets'), text);
  for (const text of ['Not ready', 'do not compile']) await shows(region(page, 'Policy default/typo'), text);
  await shows(region(page, 'Notifier default/chat'), /^Ready$/);
  await expectReadable(page, 'policies');

  const problems = [{ path: 'envs/old', reason: 'Vanished', message: 'The folder is gone.' }];
  const source = { git: { url: 'https://git.example.com/acme/infra.git' } };
  await storeWithStatus(STACK_SETS, 'envs', { source }, { stacks: 2, problems });
  await page.getByRole('link', { name: 'Sets' }).click();
  await shows(region(page, 'StackSet default/envs'), 'The folder is gone.');
  await expectReadable(page, 'stack-sets');
});

it("leads from a Stack's newest applies to its whole history, and lists the applies of all Stacks", async () => {
  const page = await open('/stacks/default/app');
  const history = region(page, 'History');
  await shows(history, 'person-39');
  expect(await history.locator('.entry').count()).toBe(5);
  expect(await history.locator('.entry').first().innerText()).toMatch(/apply by person-39[^]*sha1:0123456789ab ·/);
  expect(await history.getByRole('link', { name: 'Pull request' }).getAttribute('href')).toBe(URL_OF_7);
  await expectReadable(page, 'stack-history');
  await history.getByRole('link', { name: 'Older entries' }).click();
  await shows(history, /person-0$/);

  await page.getByRole('link', { name: 'History' }).click();
  await shows(history, 'default/app');
  await expectReadable(page, 'history');
});

it('follows a real denial and a real hold, and names in the history who approved the held plan', async () => {
  const real = machineWithOpa();
  const policy = policyManifest('rules', inline(onInput('hold', 'risky') + onInput('deny', 'public')));
  const stacks = [autoStack('denied', withInput('public')), autoStack('held', withInput('risky'))];
  const page = await openPage(await linkOf(await real.serve(list(policy, ...stacks))));
  const go = (path: string) => page.goto(new URL(path, page.url()).href);
  await page.getByRole('link', { name: /default\/ ?denied/ }).click();
  await shows(results(page), 'terraform_data.a is public');
  await real.reaches('held', 'AwaitingApproval');
  await go('/review');
  for (const word of ['public', 'risky']) await shows(results(page), `terraform_data.a is ${word}`);
  await go('/policies');
  await shows(region(page, 'Policy default/rules'), '2 Stacks');

  await go('/stacks/default/held');
  await shows(results(page), 'terraform_data.a is risky');
  expect((await real.cli('approve', 'held', '--wait')).code).toBe(0);
  await shows(region(page, 'History'), 'apply by tester');
  await shows(region(page, 'History'), 'Succeeded');
  await results(page).waitFor({ state: 'detached' });
});
