import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { SECRETS } from '@terrapulse/platform';
import { expect, it } from 'vitest';
import { httpBackend } from '../support/http-backend';
import { Machine } from '../support/machine';
import { midApply } from '../support/mid-apply';
import { autoStack, names } from '../support/stacks';
import { until } from '../support/wait';

const DESTROY = { deletionPolicy: 'Destroy' };
const onDestroy = (command: string) => `
  resource "terraform_data" "a" {
    provisioner "local-exec" {
      when    = destroy
      command = "${command}"
    }
  }`;

it.each(['tofu', 'terraform'])(
  'destroys with the kept copy when the source and the Secret went with the Stack (%s)',
  async (name) => {
    const machine = new Machine();
    const backend = await httpBackend({ password: 'hunter22' });
    machine.write('infra/main.tf', onDestroy(`echo gone >> ${machine.dir}/destroys`));
    const secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'login' },
      stringData: { username: 'ci', password: 'hunter22' },
    };
    const settings = { type: 'http', config: backend.config(), configFrom: [{ secretRef: { name: 'login' } }] };
    const stack = autoStack('app', '', {
      ...DESTROY,
      engine: { name },
      source: { directory: 'infra' },
      backend: settings,
      approval: {},
    });
    expect((await machine.once({ apiVersion: 'v1', kind: 'List', items: [secret, stack] }, '--yes')).code).toBe(0);

    rmSync(join(machine.dir, 'infra'), { recursive: true });
    await machine.store.delete(SECRETS, { namespace: 'default', name: 'login' });
    await machine.cli('delete', 'stack', 'app', '--no-wait');
    await machine.serve();
    await until(async () => (await machine.stack('app')) === undefined && (await machine.runNames()).length === 0);
    expect([machine.read('destroys'), backend.state().resources]).toEqual(['gone\n', []]);
    await until(async () => (await machine.store.list(SECRETS, { namespace: 'default' })).length === 1);
  },
);

it('keeps a Stack whose destroy fails, says why, and lets it go when that is mended', async () => {
  const machine = new Machine();
  await machine.serve(autoStack('app', onDestroy(`test -e ${machine.dir}/mended`), DESTROY));
  await machine.reaches('app', 'Succeeded');
  const { code, stdout } = await machine.cli('delete', 'stack', 'app');
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/DeletionBlocked.*ApplyFailed.*exit status 1[^]*terrapulse abandon app/),
  ]);
  expect(names(await machine.state('app'))).toEqual(['a']);
  machine.write('mended', '');
  await machine.reaches('app', 'DeletionBlocked');
  await until(async () => (await machine.stack('app')) === undefined);
  expect(names(await machine.state('app'))).toEqual([]);
});

it('abandons a Stack with no control plane running, and destroys nothing then or later', async () => {
  const machine = new Machine();
  await machine.once(autoStack('app', onDestroy('true'), DESTROY));
  await machine.cli('delete', 'stack', 'app', '--no-wait');
  expect((await machine.cli('abandon', 'app')).code).toBe(0);
  await machine.cli('serve', '--once', '--listen', '127.0.0.1:0');
  expect([await machine.stack('app'), names(JSON.parse((await machine.cli('state', 'pull', 'app')).stdout))]).toEqual([
    undefined,
    ['a'],
  ]);
});

it('needs no runner to delete a Stack that never applied', async () => {
  const machine = new Machine();
  await machine.serve(autoStack('app', 'not HCL', DESTROY));
  await machine.reaches('app', 'InitFailed');
  expect((await machine.cli('delete', 'stack', 'app')).stdout).toMatch(/^Deleting .*\n(.*InitFailed[^]*)?Deleted /);
  expect(machine.read('.terrapulse/serve.log')).toContain('No apply ever began');
});

it('lets an apply finish, and then destroys all that it made', async () => {
  const { machine, open } = await midApply(DESTROY);
  const deleting = machine.start('delete', 'stack', 'app');
  await machine.reaches('app', 'Destroying');
  open();
  expect((await deleting.finished).stdout).toMatch(/last: created[^]*first: deleted[^]*Deleted Stack/);
  expect([names(await machine.state('app')), machine.read('gate.starts')]).toEqual([[], 'start\n']);
});
