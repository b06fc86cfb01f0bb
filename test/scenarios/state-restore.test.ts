import { createServer, request } from 'node:http';
import { afterAll, expect, it } from 'vitest';
import { applyByHand } from '../support/apply-by-hand';
import { httpBackend } from '../support/http-backend';
import { listen } from '../support/listen';
import { Machine } from '../support/machine';
import { midApply } from '../support/mid-apply';
import { Moto, s3BackendBlock } from '../support/moto';
import { autoStack, encryptedModule, names, stackManifest } from '../support/stacks';
import { until } from '../support/wait';

const moto = await Moto.start();
afterAll(() => moto.stop());

/**
 * Starts a proxy for moto that denies every call while `denied` is set, as AWS does once a role has lost its
 * permissions.
 */
async function deniableAws() {
  const aws = { denied: false };
  const server = createServer((asked, response) => {
    const { method, headers } = asked;
    if (!aws.denied) {
      const passed = request(moto.url + asked.url, { method, headers }, (answer) => {
        answer.pipe(response.writeHead(answer.statusCode!, answer.headers));
      });
      asked.pipe(passed.on('error', () => response.destroy()));
    } else if (headers['x-amz-target']) response.writeHead(400).end('{"__type":"AccessDeniedException"}');
    else response.writeHead(403).end('<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>');
  });
  return Object.assign(aws, { env: { ...moto.env, AWS_ENDPOINT_URL: `http://${await listen(server)}` } });
}

const ended = (machine: Machine, run: string) =>
  until(async () => {
    const { status } = await machine.run(run);
    return status.finishedAt && status;
  });

it.each([
  ['tofu', 'use_lockfile'],
  ['terraform', 'dynamodb_table'],
] as const)('with %s and %s, recovers from an apply that lost its access to the backend', async (name, kind) => {
  const aws = await deniableAws();
  const key = `${name}/denied.tfstate`;
  const spec = { engine: { name }, backend: { hcl: s3BackendBlock(key, kind) }, retry: { interval: '1s' } };
  const { machine, open } = await midApply(spec, new Machine(aws.env));
  const ours = await moto.lock(key, kind);
  aws.denied = true;
  open();
  expect((await ended(machine, 'app-1')).failure.reason).toBe('StateConflict');

  // The next Run fails as early as `init`. Even so, its failure message must first say that Terrapulse kept a copy of
  // the state that the previous apply could not write.
  expect((await ended(machine, 'app-2')).failure.message).toMatch(
    /was kept as version aside-.*failed with InitFailed.*403/s,
  );
  expect((await machine.run('app-2')).status.warnings?.join() ?? '').not.toContain('never stored');
  const fix = await machine.fix('app');
  expect(fix.reason).toBe('StateConflict');
  expect((await fix.run('terrapulse state restore', { code: 1 })).stderr).toContain('403');
  expect(await moto.lock(key, kind)).toEqual(ours);

  aws.denied = false;
  await until(async () => (await moto.lock(key, kind)) === undefined);
  const releasing = (await machine.stack('app')).status.lastRun.name;
  expect((await ended(machine, releasing)).failure.reason).toBe('StateConflict');
  expect((await machine.cli('logs', releasing)).stdout).toContain(`Released lock ${ours.ID}, which runner`);
  expect(await moto.state(key)).toBeUndefined();

  expect((await (await machine.fix('app')).run('terrapulse state restore')).stdout).toContain('Restored version');
  expect((await machine.cli('why', 'app')).stdout).not.toContain('state restore');
  await machine.reaches('app', 'Succeeded');
  expect(names(await moto.state(key))).toEqual(['first', 'held', 'last']);
  expect(await moto.lock(key, kind)).toBeUndefined();
  const runs = await Promise.all((await machine.runNames()).map((run) => machine.run(run)));
  expect(runs.filter(({ status }) => status.plan).map(({ metadata }) => metadata.name)).toEqual(['app-1']);
  expect(machine.read('gate.starts')).toBe('start\n');
});

it('releases the lock of an apply that saved its state and then could not unlock', async () => {
  const machine = new Machine();
  const backend = await httpBackend();
  backend.unlockable = false;
  const spec = { backend: { type: 'http', config: backend.config() }, retry: { limit: 0 } };
  await machine.serve(autoStack('app', 'output "only" { value = 1 }', spec));
  await machine.reaches('app', 'ApplyFailed');
  const { ID } = JSON.parse(backend.lock);
  const refused = await machine.cli('state', 'unlock', 'app');
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/Failed to unlock.*409/) });

  backend.unlockable = true;
  expect((await machine.cli('state', 'unlock', 'app')).stdout).toContain(`Released lock ${ID}, which runner`);
  await machine.reaches('app', 'Succeeded');
  expect(backend.lock).toBe('');
});

it('restores the encrypted state of a Terragrunt unit while its Stack is suspended', async () => {
  const machine = new Machine();
  const backend = await httpBackend();
  const module = encryptedModule('backend "http" {}');
  const unit = `remote_state {
      backend = "http"
      config  = ${JSON.stringify(backend.config())}
    }
    inputs = { passphrase = "a passphrase that is long enough" }`;
  const source = { inline: { 'main.tf': module, 'terragrunt.hcl': unit } };
  backend.writable = false;
  await machine.serve(
    stackManifest('app', { source, engine: { terragrunt: {} }, approval: { mode: 'Auto' }, retry: { limit: 0 } }),
  );
  expect((await ended(machine, 'app-2')).failure.reason).toBe('StateConflict');
  await machine.cli('suspend', 'app');

  backend.writable = true;
  const restored = await machine.cli('state', 'restore', 'app');
  expect(restored, restored.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining('Restored version') });
  expect(backend.state()).toHaveProperty('encrypted_data');
  expect((await ended(machine, /Created Run default\/(\S+)/.exec(restored.stdout)![1]!)).message).toBe('No changes.');
});

it('refuses to restore over a state that someone has written since, and continues from that state once a person accepts it', async () => {
  const machine = new Machine();
  const backend = await httpBackend();
  const settings = Object.entries(backend.config()).map(([name, value]) => `${name} = "${value}"`);
  const moduleOf = (...resources: string[]) =>
    [
      `terraform {\n backend "http" {\n${settings.join('\n')}\n}\n}`,
      ...resources.map((name) => `resource "terraform_data" "${name}" {}`),
    ].join('\n');
  const stack = (...resources: string[]) => autoStack('app', moduleOf(...resources), { retry: { limit: 0 } });
  await machine.serve(stack('a'));
  await machine.reaches('app', 'Succeeded');
  backend.writable = false;
  await machine.apply(stack('a', 'ours'));
  await ended(machine, 'app-3');
  const first = await machine.fix('app');

  backend.writable = true;
  const byHand = await applyByHand(machine, 'tofu', moduleOf('a', 'theirs'));
  expect((await first.run('terrapulse state restore', { code: 1 })).stderr).toMatch(/is locked by.*state unlock app/);
  byHand.child.stdin.end('yes\n');
  expect((await byHand.finished).code).toBe(0);
  const theirs = backend.state();
  const { stderr } = await first.run('terrapulse state restore', { code: 1 });
  expect(stderr).toMatch(/Someone has written the state since.*terraform_data\.theirs/);
  expect(backend.state()).toEqual(theirs);

  await until(async () => (await machine.stack('app')).status.failure.hint.includes('state accept'));
  const second = await machine.fix('app');
  const copy = JSON.parse((await second.run('terrapulse state pull')).stdout);
  expect(names(copy)).toEqual(['a', 'ours']);
  // The saved copy has a higher serial than the state in the backend. The engine's `state push` would therefore have
  // overwritten that state, so the refusal came from Terrapulse's own check.
  expect(copy.serial).toBeGreaterThan(theirs.serial);
  await second.run('terrapulse state accept');
  expect((await machine.reaches('app', 'AwaitingApproval')).status.pendingPlan.hold).toContain('accepted');
});
