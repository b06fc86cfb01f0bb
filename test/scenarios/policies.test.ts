import { execFileSync } from 'node:child_process';
import { POLICIES } from '@terrapulse/api';
import { SECRETS } from '@terrapulse/platform';
import { expect, it } from 'vitest';
import { Machine } from '../support/machine';
import { machineWithOpa } from '../support/opa';
import { inline, onInput, policyManifest, withInput } from '../support/policies';
import { autoStack, conditionOf, configMap, list, nameOf, names, secret } from '../support/stacks';
import { until } from '../support/wait';

const MANUAL = { approval: { mode: 'Manual' } };
const labelled = (stack: any, labels: object) => ({ ...stack, metadata: { ...stack.metadata, labels } });
const policyOf = (machine: Machine, name: string): Promise<any> =>
  machine.store.get(POLICIES, { namespace: 'default', name });

it('warns, holds and denies, masks the messages, and plans again when the Policy changes', async () => {
  const machine = machineWithOpa();
  const rules = onInput('warn', 'odd') + onInput('hold', 'risky') + onInput('deny', 'public');
  const leaking = 'variable "key" {}\nresource "terraform_data" "a" { input = "public ${var.key}" }';
  const { seen } = await machine.serve(
    list(
      policyManifest('rules', inline(rules)),
      secret('vars', { key: 'marker-secret-1' }),
      autoStack('warned', withInput('odd')),
      autoStack('held', withInput('risky')),
      autoStack('denied', leaking, { varsFrom: [{ secretRef: { name: 'vars' } }] }),
    ),
  );

  await machine.reaches('warned', 'Succeeded');
  const { policy, timeline } = (await machine.run('warned-1')).status;
  expect(policy.findings).toEqual([{ policy: 'default/rules', effect: 'Warn', message: 'terraform_data.a is odd' }]);
  // The runner that planned has applied too.
  expect(timeline.map(({ stage }: any) => stage).join(' ')).toMatch(/plan policy state init apply/);
  await until(() => seen.stdout.includes('Warning: Policy default/rules: terraform_data.a is odd.'));

  const { pendingPlan } = (await machine.reaches('held', 'AwaitingApproval')).status;
  expect(pendingPlan.hold).toBe('Policy default/rules: terraform_data.a is risky.');
  await machine.apply(autoStack('held', withInput('risky'), { approval: { mode: 'Auto', planId: pendingPlan.id } }));
  await until(async () => (await machine.stack('held')).status.account.summary.includes('does not answer a Policy'));
  expect((await machine.cli('approve', 'held', '--wait')).code).toBe(0);

  const denied = await machine.reaches('denied', 'PlanRejected');
  expect(conditionOf(denied, 'Stalled')).toBeDefined();
  const [why, plan] = [await machine.cli('why', 'denied'), await machine.cli('plan', 'denied')];
  expect(why.stdout).toContain(
    'The plan (1 to create) is denied. Policy default/rules: terraform_data.a is public ***.',
  );
  expect(plan.stdout).toContain('Deny: terraform_data.a is public *** (default/rules)');
  expect(JSON.stringify([denied, await machine.run('denied-1'), seen])).not.toContain('marker-secret');
  expect(await machine.state('denied')).toBeUndefined();
  await until(async () => !(await machine.store.list(SECRETS)).map(nameOf).some((name) => /policy-input/.test(name)));
  expect((await policyOf(machine, 'rules')).status).toMatchObject({
    stacks: 3,
    rules: ['main.warn', 'main.hold', 'main.deny'],
  });

  await machine.apply(policyManifest('rules', { ...inline(rules), exclude: ['denied'] }));
  await machine.reaches('denied', 'Succeeded');
});

it('judges waiting plans again, keeps them while a Policy is broken, and can try a Policy on them first', async () => {
  const machine = machineWithOpa();
  const stacks = ['fine', 'public', 'risky'].map((name) => autoStack(name, withInput(name), MANUAL));
  await machine.serve(list(...stacks, autoStack('kept', withInput('public'), { keep: { jsonPlan: true } })));
  for (const name of ['fine', 'public', 'risky']) await machine.reaches(name, 'AwaitingApproval');
  await machine.reaches('kept', 'Succeeded');

  const policy = policyManifest('rules', { rego: { configMapRef: { name: 'rules' } } });
  const files = (rules: string) => configMap('rules', { 'main.rego': `package main\n${rules}` });
  const tried = await machine.cli(
    'policy',
    'test',
    '-f',
    machine.write('p.json', list(policy, files(onInput('deny', 'public')))),
  );
  expect(tried.stdout).toContain('default/fine (the waiting plan of Run fine-1): passed\n');
  expect(tried.stdout).toContain('Run public-1): denied\n  Deny: terraform_data.a is public (default/rules)');
  expect(tried.stdout).toContain('default/kept (its last plan): denied');
  expect({ code: tried.code, policies: await machine.store.list(POLICIES) }).toEqual({ code: 1, policies: [] });

  await machine.apply(list(policy, files('deny contains m if {')));
  const broken = await machine.reaches('public', 'PolicyFailed');
  expect(broken.status.failure.message).toMatch(
    /^Policy default\/rules cannot judge plans. It does not compile: main.rego:2/,
  );
  await until(async () => conditionOf(await policyOf(machine, 'rules'))?.reason === 'PolicyFailed');
  for (const name of ['fine', 'public', 'risky']) await machine.cli('approve', name);
  expect((await machine.cli('wait', 'public')).code).toBe(1);
  const { stdout: review } = await machine.cli('review');
  expect(review).toMatch(/Cannot be applied until a Policy is able to judge the plan: .*default\/public/);
  expect(review).not.toContain('Failed, with');
  expect((await machine.cli('wait', 'public-1')).code).toBe(1);

  await machine.apply(files(onInput('deny', 'public') + onInput('hold', 'risky')));
  await machine.reaches('public', 'PlanRejected');
  await machine.reaches('fine', 'Succeeded');
  // This plan was approved before the hold could be seen, so a new plan waits.
  await until(async () => (await machine.stack('risky')).status.pendingPlan?.policyHold);
  expect((await machine.run('risky-1')).status.phase).toBe('Superseded');
  expect((await machine.runNames()).sort()).toEqual(['fine-1', 'kept-1', 'public-1', 'risky-1', 'risky-2']);
  expect(await machine.state('public')).toBeUndefined();
});

it('says that a plan is too large to judge, and neither applies it nor lets `wait` hang', async () => {
  const machine = machineWithOpa();
  // The plan's JSON has this value twice, and so exceeds the limit. The plan's text does not.
  const module = 'resource "terraform_data" "a" { input = format("%0150000d", 0) }';
  const policy = policyManifest('rules', inline(onInput('deny', 'public')));
  await machine.serve(list(policy, autoStack('app', module)), '--limit', 'planBytes=200Ki');
  expect((await machine.reaches('app', 'PolicyFailed')).status.failure).toMatchObject({
    message: expect.stringContaining("The plan's JSON is over 200 KiB"),
    hint: expect.stringContaining('planBytes'),
  });
  for (const name of ['app', 'app-1']) expect((await machine.cli('wait', name)).code).toBe(1);
  expect(await machine.state('app')).toBeUndefined();
});

it('protects resources without OPA from a change, a one-off Run, an edit of the state and a deletion', async () => {
  const machine = new Machine();
  const db = (version: number) =>
    autoStack('db', `resource "terraform_data" "db" { triggers_replace = ${version} }`, { deletionPolicy: 'Destroy' });
  await machine.serve(list(policyManifest('keep', { protect: ['terraform_data.db'] }), db(1)));
  await machine.reaches('db', 'Succeeded');

  for (const [verb, ...command] of [
    ['deletes', 'run', 'db', '--destroy', '--yes'],
    ['forgets', 'state', 'rm', 'db', 'terraform_data.db', '--yes'],
  ]) {
    const { code, stdout } = await machine.cli(...command, '--approve');
    expect({ code, stdout }).toEqual({
      code: 2,
      stdout: expect.stringContaining(`${verb} terraform_data.db, which is protected`),
    });
    await machine.cli('cancel', 'db');
  }
  const holdOf = async () => (await machine.stack('db')).status.pendingPlan?.hold;
  await machine.apply(db(2));
  await expect.poll(holdOf, { timeout: 60_000 }).toContain('The plan replaces terraform_data.db');
  await machine.cli('delete', 'stack', 'db', '--yes', '--no-wait');
  await expect.poll(holdOf, { timeout: 60_000 }).toContain('The plan deletes terraform_data.db');
  expect(names(await machine.state('db'))).toEqual(['db']);

  await machine.apply(policyManifest('needs-opa', inline(onInput('deny', 'public'))));
  expect((await machine.reaches('db', 'DeletionBlocked')).status.failure.message).toContain(
    'opa, which is not on PATH',
  );
  for (const name of ['needs-opa', 'keep']) await machine.cli('delete', 'policy', name, '--yes');
  // Only the hold that the cancelled `state rm` caused is left.
  await expect.poll(holdOf, { timeout: 60_000 }).toMatch(/^Run \S+ planned to forget .* in place\.$/);
  await machine.cli('approve', 'db');
  await until(async () => !(await machine.stack('db')));
});

it('starts an apply when the window opens, and says when that is', { timeout: 180_000 }, async () => {
  const machine = new Machine();
  const always = { kind: 'Deny', schedule: '* * * * *', duration: '1h' };
  await machine.serve(list(policyManifest('hours', { windows: [always] }), autoStack('app', withInput('a'))));
  await machine.reaches('app', 'AwaitingWindow');
  expect((await machine.cli('wait', 'app')).code).toBe(2);
  expect((await machine.cli('review')).stdout).toContain("Approved, and waiting for a Policy's window: default/app.");

  // This window opened at the start of the current minute, and closes in a few seconds.
  const now = new Date();
  const seconds = now.getUTCSeconds() + 25;
  const schedule = `${now.getUTCMinutes()} ${now.getUTCHours()} * * *`;
  const opensAt = new Date(Math.floor(now.getTime() / 60_000) * 60_000 + seconds * 1000).toISOString();
  await machine.apply(policyManifest('hours', { windows: [{ kind: 'Deny', schedule, duration: `${seconds}s` }] }));
  const waiting = await until(async () => {
    const { account } = (await machine.stack('app')).status;
    return account.nextAt && account;
  });
  expect(waiting).toMatchObject({ state: 'Waiting', waitsFor: 'Window', nextAt: opensAt });
  expect(waiting.summary).toContain(`The windows of Policy default/hours let no apply start until ${opensAt}.`);

  await machine.reaches('app', 'Succeeded');
  expect(await machine.runNames()).toEqual(['app-1']);
  expect((await machine.run('app-1')).status.job.assignedAt >= opensAt).toBe(true);
});

it('still covers a Stack that lost its label while the control plane was down, or was made again without it', async () => {
  const machine = machineWithOpa();
  const rules = inline(onInput('deny', 'public'));
  const policy = (env: string) => policyManifest('prod', { stackSelector: { matchLabels: { env } }, ...rules });
  const first = await machine.once(list(policy('prod'), labelled(autoStack('app', withInput('a')), { env: 'prod' })));
  expect(first.code).toBe(0);

  await machine.cli('delete', 'stack', 'app', '--yes');
  await machine.serve(list(autoStack('app', withInput('public')), autoStack('other', withInput('public'))));
  await machine.reaches('app', 'PlanRejected');
  await machine.reaches('other', 'Succeeded');

  await machine.apply(policy('production'));
  await machine.reaches('app', 'Succeeded');
});

it('tries a folder of conftest policies on a plan file, with nothing to connect to', async () => {
  const machine = machineWithOpa();
  machine.write('main.tf', 'resource "terraform_data" "a" { input = sensitive("risky-secret") }');
  machine.write('policy/s3/main.rego', `package main\n${onInput('hold', 'risky')}`);
  const tofu = (...args: string[]) =>
    execFileSync('tofu', args, { cwd: machine.dir, env: machine.env, encoding: 'utf8' });
  tofu('plan', '-out=saved');
  machine.write('plan.json', Buffer.from(`\ufeff${tofu('show', '-json', 'saved')}`, 'utf16le'));
  machine.write('state.json', tofu('show', '-json'));

  const test = (plan: string) => machine.cli('policy', 'test', '-f', 'policy', '--plan', plan);
  expect(await test('plan.json')).toMatchObject({
    code: 2,
    stdout: 'plan.json: held\n  Hold: terraform_data.a is *** (default/policy)\n1 held. Nothing was changed.\n',
  });
  expect((await test('saved')).stderr).toContain('is a saved plan');
  expect((await test('state.json')).stderr).toContain('is not the output of `show -json` for a plan');
});
