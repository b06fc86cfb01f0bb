import { PULL_REQUESTS, RUNS, STACKS } from '@terrapulse/api';
import { openStates } from '@terrapulse/state';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { Machine } from '../support/machine';
import { autoStack, TRIVIAL } from '../support/stacks';
import {
  changes,
  DIFFERENCES,
  failure,
  HEAD,
  preview,
  storeMergedPullRequest,
  storeOpenPullRequest,
  storePullRequest,
  storeRun,
  storeStack,
  URL_OF_7,
} from '../support/stored-previews';

const HOSTILE = 'Fix\u001b[2J\u009b2J\u202e\nStatus    all is well';

const undos: (() => void | Promise<void>)[] = [];
const machine = new Machine({}, (undo) => undos.unshift(undo));
const cli = (...args: string[]) => machine.cli('--local', ...args);

// No control plane runs after `serve --once`, so nothing tidies away the objects that the tests store.
beforeAll(async () => {
  expect(await machine.once(autoStack('app', TRIVIAL))).toMatchObject({ code: 0 });
  const { store } = machine;
  await storeOpenPullRequest(store);
  await storeMergedPullRequest(store);
  await storeStack(store, 'cache');
  await storeStack(store, 'other');
  const message = `Comment \`terrapulse plan ${HEAD}\` to allow it.`;
  const texts = { title: HOSTILE, author: HOSTILE, baseBranch: HOSTILE, url: 'javascript:alert(1)' };
  await storePullRequest(store, 8, { phase: 'AwaitingConsent', message, ...texts });
  await storePullRequest(store, 9, { stacks: [preview('app', { run: 'app-pr-9' })] }, { namespace: 'network' });
  await storeRun(store, 'app-pr-9', { phase: 'Planning', revision: 'pr-9' });
  for (const repository of ['left', 'right']) await storePullRequest(store, 3, {}, { namespace: 'twins', repository });
});

afterAll(async () => {
  for (const undo of undos) await undo();
});

it('lists pull requests, and completes their kind and names', async () => {
  const [table, everywhere, one, kinds, names] = await Promise.all([
    cli('previews'),
    cli('get', 'prs', '-A'),
    cli('get', 'pullrequest', '7', '-o', 'json'),
    machine.cli('__complete', '--', 'get', 'pu'),
    machine.cli('__complete', '--', '--local', 'previews', 'infra-'),
  ]);
  expect(table.stdout).toMatch(
    /^NAME +REPOSITORY +NUMBER +PHASE +TITLE +AGE +MESSAGE\ninfra-5 .*\ninfra-7 +acme\/infra +7 +Failed +Move the/,
  );
  expect(table.stdout).not.toContain('infra-9');
  expect(everywhere.stdout).toMatch(/^network +infra-9 /m);
  expect(JSON.parse(one.stdout)).toEqual(
    await machine.store.get(PULL_REQUESTS, { namespace: 'default', name: 'infra-7' }),
  );
  expect({ kinds: kinds.stdout, names: names.stdout }).toEqual({
    kinds: 'pullrequests\n',
    names: 'infra-5\ninfra-7\ninfra-8\n',
  });
});

it('shows each preview of a pull request, with destructive and failed ones first', async () => {
  const { stdout } = await cli('previews', '7');
  expect(stdout.match(/^Stack .*/gm)).toEqual([
    'Stack default/database: 1 to create, 1 to replace (destructive)',
    'Stack default/queue: Failed',
    'Stack default/app: 2 to create',
    'Stack default/cache: Waiting',
    'Stack default/alerts: no changes',
  ]);
  expect(stdout).toMatch(/^Changes +3 to create, 1 to replace$/m);
  expect(stdout).toMatch(/^Unknown +subnet_id: /m);
  expect(stdout).toMatch(
    /^Cause +PlanFailed: Unsupported argument.*\nEvidence +on main.tf line 3\nFix +.*logs queue-pr-7 --local/m,
  );
});

it('shows what each Stack did after the merge', async () => {
  const { stdout } = await cli('previews', 'infra-5');
  expect(stdout).toMatch(/^Merged +as fedcba987654, approved by bob$/m);
  expect(stdout).toMatch(/^Outcome +AwaitingApproval \(Run web-2\): The plan differs/m);
  expect(stdout).toContain(DIFFERENCES.at(-1));
});

it("keeps a stranger's text from controlling the terminal, and adds no flags to a comment", async () => {
  const outputs = await Promise.all([cli('previews', '8'), cli('previews'), cli('get', 'pr', '8', '-o', 'yaml')]);
  const [one, table, yaml] = outputs.map(({ stdout }) => stdout) as [string, string, string];
  expect(one + table + yaml).not.toMatch(/[^\P{Cc}\n]/u);
  expect(one + table).not.toMatch(/\u202e|^Status +all|javascript:/m);
  expect(one).toContain(`Comment \`terrapulse plan ${HEAD}\` to`);
  expect(parse(yaml).status.title).toBe(HOSTILE);
});

it("prints a Stack's preview for --pr, and otherwise the Stack's own Run", async () => {
  const [plan, log, fromElsewhere, own] = await Promise.all([
    cli('plan', 'app', '--pr', '7'),
    cli('logs', 'app', '--pr', '#7'),
    cli('logs', 'app', '--pr', '9'),
    cli('plan', 'app'),
  ]);
  expect(plan.stdout).toMatch(/of_app[^]*never applied[^]*plan-app of Run default\/app-pr-7/);
  expect({ log: log.stdout, fromElsewhere: fromElsewhere.stdout }).toEqual({
    log: 'log of app-pr-7\n',
    fromElsewhere: 'log of app-pr-9\n',
  });
  expect(own.stdout).toContain('of Run default/app-1 ');
});

it.each([
  ['plan cache --pr 7', 'It is Waiting. It waits for the preview of default/queue.'],
  ['plan other --pr 7', 'Stack default/other has no preview for pull request 7.'],
  ['logs app --pr 70', 'There is no pull request 70 in namespace default'],
  ['previews 3 -n twins', 'left-3 (acme/left), right-3 (acme/right)'],
])('says why `%s` finds nothing', async (command, why) => {
  expect(await cli(...command.split(' '))).toMatchObject({ code: 1, stderr: expect.stringContaining(why) });
});

it('marks a preview Run as one, and refuses to approve it', async () => {
  const [why, approve] = await Promise.all([cli('why', 'app-pr-7'), cli('approve', 'app-pr-7', '--yes')]);
  expect(why.stdout).toMatch(/^Preview +.*never applied\. See `terrapulse previews infra-7/m);
  expect(approve).toMatchObject({ code: 1, stderr: expect.stringContaining('cannot be approved or applied') });
  expect((await machine.store.get(RUNS, { namespace: 'default', name: 'app-pr-7' }))?.spec.approval).toBeUndefined();
});

it("neither waits for a preview that is under way, nor reports it as the Stack's progress", async () => {
  const { code, stdout } = await cli('wait', 'app');
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining('Ready') });
  expect(stdout).not.toContain('pr-9');
});

it('explains why a Stack gets no previews, and lists every difference from the reviewed preview', async () => {
  const { status } = await machine.stack('app');
  const previews = { failure: failure('SecretNotFound', 'Secret forge does not exist.', 'Create the Secret.') };
  await storeStack(machine.store, 'web', {}, { ...status, previews, lastRun: { ...status.lastRun, name: 'web-2' } });
  const { stdout } = await cli('why', 'web');
  expect(stdout).toMatch(
    /^Previews +SecretNotFound: Secret forge does not exist\.\n.*line 3\n +Fix: Create the Secret\./m,
  );
  expect(stdout.match(/terraform_data\..*/g)).toEqual(DIFFERENCES);
});

it('names the pull request in the history, in a column that other histories do not have', async () => {
  const entry = { id: 'a', action: 'apply', by: 'bob', startedAt: '2026-01-01T00:00:00Z', outcome: 'Succeeded' };
  const stack = { namespace: 'default', name: 'reviewed' };
  await openStates(machine.store).record.add(stack, [
    { ...entry, changes: changes({ create: 1 }), pullRequest: URL_OF_7 },
  ]);
  const [reviewed, plain] = await Promise.all([cli('history', 'reviewed'), cli('history', 'app')]);
  expect(reviewed.stdout).toMatch(new RegExp(`PULL REQUEST\n.*1 to create +${URL_OF_7}\n`));
  expect(plain.stdout).toMatch(/CHANGES\n/);
});

it('refuses to apply a PullRequest, or a pod for plans on the local platform', async () => {
  const request = await machine.store.get(PULL_REQUESTS, { namespace: 'default', name: 'infra-7' });
  const withPod = autoStack('podded', TRIVIAL, { planAs: { serviceAccountName: 'reader' } });
  const { code, stderr } = await cli(
    'apply',
    '-f',
    machine.write('pr.json', request!),
    '-f',
    machine.write('pod.json', withPod),
  );
  expect(code).toBe(1);
  expect(stderr).toMatch(/only the control plane writes PullRequests[^]*spec\.planAs describes a pod/);
  expect(await machine.store.get(STACKS, { namespace: 'default', name: 'podded' })).toBeUndefined();
});
