import { createServer, request } from 'node:http';
import { afterAll, expect, it } from 'vitest';
import { cloudBackend } from '../support/cloud-backend';
import { httpBackend } from '../support/http-backend';
import { listen } from '../support/listen';
import { Machine } from '../support/machine';
import { Moto, s3Backend, s3BackendBlock } from '../support/moto';
import { autoStack, encryptedModule, names, TRIVIAL } from '../support/stacks';
import { createdRun, ended, heldAfter, historyOf, killRunner, state } from '../support/state-commands';
import { until } from '../support/wait';

const moto = await Moto.start();
afterAll(() => moto.stop());

/** Only the Stack has the backend's credentials. */
const envOf = (env: object) => Object.entries({ ...moto.env, ...env }).map(([name, value]) => ({ name, value }));
const newMachine = () => new Machine({ AWS_EC2_METADATA_DISABLED: 'true' });

/**
 * Starts a relay to moto. It notes who writes, and with `stall` set it stores a state but never answers.
 * `beforeLock` runs just before an engine takes the lock.
 */
async function relay() {
  const seen = { stall: false, stalled: false, writers: new Set<string>(), beforeLock: async () => {} };
  const server = createServer(async (incoming, response) => {
    const { method, headers, url = '' } = incoming;
    if (method === 'PUT') seen.writers.add(/Credential=([^/]+)/.exec(headers.authorization ?? '')![1]!);
    if (method === 'PUT' && url.includes('.tflock')) await seen.beforeLock();
    const outgoing = request(moto.url + url, { method, headers }, (answer) => {
      if (seen.stall && method === 'PUT' && !url.includes('.tflock')) seen.stalled = true;
      else answer.pipe(response.writeHead(answer.statusCode!, answer.headers));
    });
    incoming.pipe(outgoing.on('error', () => response.destroy()));
  });
  return { seen, endpoint: { AWS_ENDPOINT_URL: `http://${await listen(server)}` } };
}

it('edits a state in S3 under its lock, refuses one that has changed, and survives a kill in the write', async () => {
  const machine = newMachine();
  const { seen, endpoint } = await relay();
  const key = 'edited.tfstate';
  const module = `${s3Backend(key)}${TRIVIAL}\nresource "terraform_data" "b" {}`;
  const planAs = { env: envOf({ ...endpoint, AWS_ACCESS_KEY_ID: 'reader-key-id' }) };
  await machine.serve(autoStack('app', module, { engine: { name: 'terraform' }, env: envOf(endpoint), planAs }));
  await machine.reaches('app', 'Succeeded');

  let theirs = await moto.state(key);
  const writeByHand = () => moto.putObject(key, JSON.stringify((theirs = { ...theirs, serial: theirs.serial + 1 })));
  for (const when of ['before the approval', 'just before the lock']) {
    const stale = createdRun(await state(machine, 2, 'mv', 'app', 'terraform_data.a', 'terraform_data.c'));
    expect(await moto.state(key)).toEqual(theirs);
    if (when === 'before the approval') await writeByHand();
    else seen.beforeLock = writeByHand;
    await machine.cli('approve', stale);
    expect((await ended(machine, stale)).failure, when).toMatchObject({
      reason: 'PlanStale',
      hint: expect.stringContaining('Give the command again'),
    });
    expect(await moto.state(key)).toEqual(theirs);
  }
  seen.beforeLock = async () => {};

  const killed = createdRun(await state(machine, 2, 'rm', 'app', 'terraform_data.b'));
  seen.stall = true;
  await machine.cli('approve', killed);
  await until(() => seen.stalled);
  const lock = await moto.lock(key, 'use_lockfile');
  await killRunner(machine, killed);
  seen.stall = false;
  expect((await heldAfter(machine, killed)).changes.create).toBe(1);
  expect((await state(machine, 0, 'list', 'app')).stdout).toBe('terraform_data.a\n');
  const { outcome, versionBefore } = (await historyOf(machine)).at(-1);
  expect(outcome).toBe('Failed');
  expect((await state(machine, 0, 'history', 'app')).stdout).toContain(`before Run ${killed}`);
  expect(JSON.parse((await state(machine, 0, 'pull', 'app', '--id', versionBefore)).stdout)).toEqual(theirs);

  // On one machine, nothing proves that the lock is the killed runner's. So the next edit waits for a person.
  const { id } = theirs.resources[1].instances[0].attributes;
  const importing = machine.start('state', 'import', 'app', 'terraform_data.b', id, '--approve');
  await until(() => importing.seen.stdout.includes(`Lock id: ${lock.ID}`));
  await (await machine.fix('app')).run('terrapulse state unlock');
  expect((await importing.finished).code).toBe(0);
  await machine.reaches('app', 'Succeeded');
  expect((await moto.state(key)).resources[1].instances[0].attributes.id).toBe(id);
  expect(await moto.lock(key, 'use_lockfile')).toBeUndefined();
  expect([...seen.writers]).toEqual([moto.env['AWS_ACCESS_KEY_ID']]);
});

it("edits the encrypted state of a Terragrunt unit's workspace, and keeps the earlier version encrypted", async () => {
  const machine = newMachine();
  const module = encryptedModule(s3BackendBlock('unit.tfstate'));
  const inline = { 'main.tf': module, 'terragrunt.hcl': 'inputs = { passphrase = "a made-up passphrase" }' };
  const spec = { source: { inline }, engine: { name: 'tofu', terragrunt: {} }, workspace: 'prod', env: envOf({}) };
  await machine.serve(autoStack('app', '', spec));
  await machine.reaches('app', 'Succeeded');
  await machine.cli('suspend', 'app');

  await state(machine, 0, 'mv', 'app', 'terraform_data.a', 'module.m.terraform_data.a', '--approve');
  expect((await state(machine, 0, 'list', 'app')).stdout).toBe('module.m.terraform_data.a\n');
  const { versionBefore } = (await historyOf(machine)).at(-1);
  const before = JSON.parse((await state(machine, 0, 'pull', 'app', '--id', versionBefore)).stdout);
  for (const stored of [before, await moto.state('env:/prod/unit.tfstate')]) {
    expect(stored).toMatchObject({ lineage: before.lineage, encrypted_data: expect.any(String) });
    expect(stored.resources).toBeUndefined();
  }
});

it('edits the state of the workspace that a cloud block selects', async () => {
  const cloud = await cloudBackend({ mode: 'local', engine: 'terraform' });
  const machine = new Machine(cloud.env);
  await machine.serve(autoStack('app', TRIVIAL, { engine: { name: 'terraform' }, backend: { hcl: cloud.block() } }));
  await machine.reaches('app', 'Succeeded');
  await state(machine, 0, 'mv', 'app', 'terraform_data.a', 'terraform_data.b', '--approve');
  expect(names(cloud.state())).toEqual(['b']);
});

it("writes an import into an empty backend of the module's own only once it is approved", async () => {
  const machine = newMachine();
  const backend = await httpBackend();
  const spec = { approval: { mode: 'Manual' }, backend: { type: 'http', config: backend.config() } };
  await machine.serve(autoStack('app', TRIVIAL, spec));
  await machine.reaches('app', 'AwaitingApproval');
  await state(machine, 2, 'import', 'app', 'terraform_data.a', 'made-by-hand');
  expect(backend.state()).toBeNull();
  expect(await machine.cli('approve', 'app', '--wait')).toMatchObject({ code: 0 });
  expect(backend.state().resources[0].instances[0].attributes.id).toBe('made-by-hand');
});
