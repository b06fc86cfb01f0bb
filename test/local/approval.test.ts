import { RUNS, STACKS } from '@terrapulse/api';
import { modify } from '@terrapulse/platform';
import { layoutOf, openStates, releaseLock, takeLock } from '@terrapulse/state';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { privateHost } from '../support/hosts';
import { Machine, stateIdOf } from '../support/machine';
import { conditionOf, ECHO, list, secret, stackManifest, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

const manual = (mainTf: string, spec = {}) =>
  stackManifest('app', { source: { inline: { 'main.tf': mainTf } }, ...spec });
const withVariable = (v: string) =>
  manual('variable "v" {}\nresource "terraform_data" "a" { input = var.v }', { vars: { v } });

it.each(['tofu', 'terraform'])(
  'holds a plan with no runner and no lock, and applies that very plan in another agent (%s)',
  async (name) => {
    const machine = new Machine();
    // A second plan would have another time in it, and `path.cwd` must not move between the two agents.
    const module =
      'resource "random_pet" "p" { keepers = { at = plantimestamp(), dir = path.cwd } }\noutput "at" { value = random_pet.p.keepers.at }';
    const stack = manual(module, { engine: { name } });
    expect((await machine.once(stack)).code).toBe(2);
    const { pendingPlan } = (await machine.stack('app')).status;
    expect([machine.agents(), await machine.lockHolder('app'), await machine.state('app')]).toEqual([
      [],
      undefined,
      undefined,
    ]);
    const plan = (await machine.cli('plan', 'app')).stdout;
    expect(plan).toMatch(new RegExp(`random_pet.p will be created[^]*${pendingPlan.id}.*1 to create`));

    const wrong = await machine.cli('approve', 'app', '--plan', 'plan-0000000000');
    expect([wrong.code, wrong.stderr]).toEqual([
      1,
      expect.stringContaining(`is ${pendingPlan.id}, not plan-0000000000`),
    ]);
    expect((await machine.cli('approve', 'app', '--plan', pendingPlan.id)).code).toBe(0);
    expect((await machine.once(stack)).code).toBe(0);

    expect(await machine.runNames()).toEqual(['app-1']);
    expect((await machine.run('app-1')).status.approver).toBe('tester');
    expect(plan).toContain((await machine.state('app')).outputs.at.value);
    expect((await machine.cli('logs', 'app')).stdout.match(/^\$ .*/gm)).toEqual(
      ['init', 'plan', 'init', 'apply'].map((step) => `$ ${name} ${step}`),
    );
    expect((await machine.cli('approve', 'app')).stderr).toContain('No plan is waiting');
  },
);

it('replaces a waiting plan when an input changes, so that the old id approves nothing', async () => {
  const machine = new Machine();
  await machine.serve(withVariable('old'));
  const old = (await machine.reaches('app', 'AwaitingApproval')).status.pendingPlan.id;
  expect((await machine.apply(withVariable('new'), '--wait')).code).toBe(2);
  expect((await machine.run('app-1')).status.phase).toBe('Superseded');
  expect((await machine.cli('approve', 'app', '--plan', old)).code).toBe(1);

  const run = await machine.run('app-2');
  await machine.store.update(RUNS, { ...run, spec: { ...run.spec, approval: { planId: old, approver: 'x' } } });
  await until(async () => conditionOf(await machine.stack('app')).message.includes(`is for another plan, ${old}`));

  const approved = await machine.cli('approve', 'app', '--wait');
  expect([approved.code, approved.stdout]).toEqual([0, expect.stringContaining('terraform_data.a: created')]);
  expect((await machine.state('app')).resources[0].instances[0].attributes.input.value).toBe('new');
});

it('applies the waiting plan when the mode becomes Auto', async () => {
  const machine = new Machine();
  await machine.once(manual(TRIVIAL));
  expect((await machine.once(manual(TRIVIAL, { approval: { mode: 'Auto' } }))).code).toBe(0);
  expect(await machine.runNames()).toEqual(['app-1']);
});

it("waits for someone else's lock, and plans again if they changed the state", async () => {
  const machine = new Machine();
  await machine.once(withVariable('1'), '--yes');
  await machine.serve(withVariable('2'));
  await machine.reaches('app', 'AwaitingApproval');
  const layout = layoutOf(stateIdOf('app'));
  await takeLock(machine.store, layout, { id: 'other', who: 'by-hand' });
  await machine.cli('approve', 'app');
  expect((await machine.reaches('app', 'StateLocked')).status.failure.message).toContain('by-hand');

  const state = await machine.state('app');
  // The serial stays, as it does after a failed destroy, so the engine itself would take the plan for current.
  await openStates(machine.store).stored.write(stateIdOf('app'), Buffer.from(JSON.stringify(state)), {});
  await releaseLock(machine.store, layout, 'other');
  await until(async () => (await machine.run('app-3'))?.status?.phase === 'AwaitingApproval');
  expect((await machine.run('app-2')).status.failure.reason).toBe('PlanStale');
  expect((await machine.state('app')).resources).toEqual(state.resources);
});

it('applies the very plan that a commit approves, once, and none whose commit changes the module too', async () => {
  const machine = new Machine();
  const host = await privateHost();
  const { url, commit } = host.repository('infra');
  const module = (v: string) => `resource "terraform_data" "a" {
    triggers_replace = "${v}"
    provisioner "local-exec" { command = "echo ${v} >> ${machine.dir}/applied" }
  }`;
  // The poll is so rare that only the approval itself can make the Stack look at its source.
  const source = { git: { url, interval: '400h', secretRef: { name: 'git' } } };
  /** As Flux would: the manifest is in the repository, and reaches the store with no request to fetch. */
  const push = async (planId: string, files = {}) => {
    const id = commit({
      'deploy/stack.yaml': stringify(stackManifest('app', { source, approval: { planId } })),
      ...files,
    });
    await modify(machine.store, STACKS, { namespace: 'default', name: 'app' }, (stack) => ({
      ...stack,
      spec: { ...stack.spec, approval: { planId } },
    }));
    return id;
  };
  const waitingPlanOf = async (run: string) =>
    (await until(async () => (await machine.run(run))?.status?.phase === 'AwaitingApproval' && machine.run(run))).status
      .plan.id;
  commit({ 'main.tf': module('one'), 'deploy/stack.yaml': stringify(stackManifest('app', { source })) });
  await machine.serve(list(secret('git', host.login), stackManifest('app', { source })));

  await push(await waitingPlanOf('app-1'), { 'main.tf': module('two') });
  const id = await push(await waitingPlanOf('app-2'));
  expect((await machine.reaches('app', 'Succeeded')).status.lastAppliedRevision).toBe(`HEAD@sha1:${id}`);
  expect([(await machine.run('app-1')).status.phase, (await machine.run('app-2')).status.approver]).toEqual([
    'Superseded',
    'approval.planId',
  ]);

  commit({ 'main.tf': module('three') });
  await machine.apply(await machine.stack('app'));
  await waitingPlanOf('app-3');
  expect(machine.read('applied')).toBe('two\n');
});

it('does not apply an approved plan whose Secret changed while no control plane was running', async () => {
  const machine = new Machine();
  const stack = manual(ECHO, { varsFrom: [{ secretRef: { name: 's' } }] });
  await machine.once(list(secret('s', { v: 'old' }), stack));
  await machine.cli('approve', 'app');
  expect((await machine.once(list(secret('s', { v: 'new' }), stack))).code).toBe(2);
  expect([(await machine.run('app-1')).status.phase, await machine.state('app')]).toEqual(['Superseded', undefined]);
});

it('makes a plan again when it has expired, and an approval of the old one counts for nothing', async () => {
  const machine = new Machine();
  await machine.once(manual(TRIVIAL));
  const { id } = (await machine.stack('app')).status.pendingPlan;
  const since = Date.parse((await machine.run('app-1')).status.timeline.at(-1).startedAt);
  await machine.cli('approve', 'app');
  await until(() => Date.now() > since + 1000);
  await machine.serve(manual(TRIVIAL, { approval: { planId: id, expiresAfter: '1s' } }));
  await until(() => machine.run('app-3'));
  for (const run of ['app-1', 'app-2'])
    expect((await machine.run(run)).status).toMatchObject({
      phase: 'Superseded',
      message: expect.stringContaining('expired after 1s'),
    });
  expect(await machine.state('app')).toBeUndefined();
});

it.each(['tofu', 'terraform'])(
  'applies all but what deletes, replaces or forgets under AutoUnlessDestructive (%s)',
  async (name) => {
    const machine = new Machine();
    const once = async (mainTf: string) =>
      (await machine.once(manual(mainTf, { engine: { name }, approval: { mode: 'AutoUnlessDestructive' } }))).code;
    const setting = (field: string) => `resource "terraform_data" "a" { ${field} = 1 }`;
    const forget = `removed {\n from = terraform_data.a\n lifecycle { destroy = false }\n}`;
    expect([
      await once(setting('input')),
      await once(setting('triggers_replace')),
      await once(''),
      await once(forget),
    ]).toEqual([0, 2, 2, 2]);
    expect(conditionOf(await machine.stack('app')).message).toMatch(/1 to forget.*It is destructive/);
  },
);

it('is Ready with a plan to read under PlanOnly, applies nothing for anyone, and plans again when that ends', async () => {
  const machine = new Machine();
  const spec = { outputs: { secret: { name: 'out' } }, deletionPolicy: 'Destroy' };
  await machine.serve(manual(TRIVIAL, { ...spec, approval: { mode: 'PlanOnly' } }));
  expect(conditionOf(await machine.reaches('app', 'Succeeded')).message).toContain('is planned');
  expect((await machine.cli('plan', 'app')).stdout).toContain('terraform_data.a will be created');
  expect((await machine.cli('approve', 'app')).code).toBe(1);
  expect((await machine.cli('run', 'app', '--approve')).stdout).toContain('only for reading');
  expect([await machine.state('app'), (await machine.stack('app')).status.lastAppliedRevision]).toEqual([
    undefined,
    undefined,
  ]);
  expect((await machine.apply(manual(TRIVIAL, spec), '--wait')).code).toBe(2);
});

it('drops the Runs of a deleted Stack and keeps its state, which a new Stack of that name finds', async () => {
  const machine = new Machine();
  await machine.once(withVariable('1'), '--yes');
  await machine.serve(withVariable('2'));
  await machine.store.delete(STACKS, (await machine.reaches('app', 'AwaitingApproval')).metadata);
  await until(async () => (await machine.runNames()).length === 0);
  expect((await machine.apply(withVariable('1'), '--wait')).stdout).toContain('No changes.');
});
