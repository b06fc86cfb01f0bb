import { capture } from '@terrapulse/tools';
import { expect, it } from 'vitest';
import { env, kubectl, leader, Namespace, nodeAddress, scaleControlPlane, SYSTEM } from '../support/cluster';
import { IS_KIND } from '../support/node';
import { notifierManifest, startReceiver } from '../support/receiver';
import { autoStack, secret, TRIVIAL, withReason } from '../support/stacks';
import { until } from '../support/wait';

const lacking = (name: string) => autoStack(name, TRIVIAL, { varsFrom: [{ secretRef: { name: 'absent' } }] });

// With kind, the control plane cannot reach a server of the test.
it.skipIf(IS_KIND)('obeys an unquoted `on` from kubectl, and repeats nothing under a new leader', async (context) => {
  const namespace = await Namespace.create(context);
  const receiver = await startReceiver(await nodeAddress());
  const applyYaml = (events: string) =>
    capture('kubectl', ['-n', namespace.name, 'apply', '-f', '-'], {
      env,
      input: `apiVersion: terrapulse.dev/v1alpha1\nkind: Notifier\nmetadata: {name: failures}\nspec:\n  format: JSON\n  secretRef: {name: failures}\n  stackSelector: {}\n  ${events}\n`,
    });
  await expect(applyYaml('on: [Failed]\n  "on": [Applied]')).rejects.toThrow(/only one of on and true/);
  await expect(applyYaml('on: [Broken]')).rejects.toThrow(/Unsupported value: "Broken"/);
  await applyYaml('on: [Failed]');
  expect((await namespace.get('notifiers', 'failures')).spec.true).toEqual(['Failed']);
  await until(async () => withReason(await namespace.get('notifiers', 'failures'), 'InputMissing'));

  const hooks = ['failures', 'all'].map((name) => secret(name, { address: receiver.urlOf(name), token: 'key' }));
  await namespace.apply(...hooks, notifierManifest('all', {}), lacking('before'), autoStack('app', TRIVIAL));
  await Promise.all([receiver.hears('all', 'Applied app'), receiver.hears('failures', 'Failed before')]);

  const old = await leader();
  await kubectl('-n', SYSTEM, 'delete', 'pod', old, '--wait=false');
  await namespace.apply(lacking('during'));
  await until(async () => (await leader()) !== old);
  await namespace.apply(lacking('after'));
  for (const path of ['all', 'failures'])
    for (const name of ['during', 'after']) await receiver.hears(path, `Failed ${name}`);

  const failures = ['Failed after', 'Failed before', 'Failed during'];
  expect(receiver.heard('failures').sort()).toEqual(failures);
  expect(receiver.heard('all').sort()).toEqual(['Applied app', ...failures]);
  const { items } = await namespace.get('events');
  const reasons = items.flatMap((event: any) => (event.involvedObject.name === 'failures' ? event.reason : []));
  expect(reasons).toEqual(expect.arrayContaining(['InputMissing', 'Ready']));
  await scaleControlPlane();
});
