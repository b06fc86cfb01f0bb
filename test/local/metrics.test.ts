import { STAGES } from '@terrapulse/failures';
import { expect, it } from 'vitest';
import { Machine } from '../support/machine';
import { notifierManifest, startReceiver } from '../support/receiver';
import { list, secret, stackManifest, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

/** A process needs no node and no image. test/cluster/monitoring.test.ts sees these stages in real pods. */
const POD_STAGES = ['schedule', 'start'];
const POLICY = {
  apiVersion: 'terrapulse.dev/v1alpha1',
  kind: 'Policy',
  metadata: { name: 'keep' },
  spec: { protect: ['terraform_data.*'] },
};

it('measures every stage, and counts plans, approvals and state commands, over the life of a Stack', async () => {
  const machine = new Machine();
  machine.write('infra/main.tf', `${TRIVIAL}\noutput "o" { value = "a" }`);
  const spec = { source: { directory: 'infra' }, outputs: { secret: { name: 'out' } }, deletionPolicy: 'Destroy' };
  const hook = secret('team', { address: (await startReceiver()).urlOf('team') });
  const notifier = notifierManifest('team', { format: 'Slack' });
  const { url } = await machine.serve(list(POLICY, hook, notifier, stackManifest('app', spec)));
  const shows = (expected: Record<string, number>) =>
    until(async () => {
      const lines = (await (await fetch(`${url}/metrics`)).text()).matchAll(/^terrapulse_(\S+) (\S+)$/gm);
      const values = Object.fromEntries([...lines].map(([, series, value]) => [series, Number(value)]));
      expect(values).toMatchObject(expected);
      return values;
    });
  const count = (stage: string) => `stage_duration_seconds_count{stage="${stage}"}`;

  await machine.reaches('app', 'AwaitingApproval');
  await shows({ 'plans_waiting{cause="approval"}': 1, 'policies{ready="True"}': 1 });
  await machine.cli('approve', 'app', '--yes');
  await machine.reaches('app', 'Succeeded');
  await machine.cli('state', 'list', 'app');
  await machine.cli('delete', 'stack', 'app', '--no-wait', '--yes');
  await shows({ 'plans_waiting{cause="policy"}': 1 });
  await machine.reaches('app', 'AwaitingApproval');
  await machine.cli('approve', 'app', '--yes');

  await shows({
    'notifiers{ready="True"}': 1,
    [count('source')]: 1,
    [count('apply')]: 2,
    [count('outputs')]: 1,
    [count('delete')]: 1,
    'plans_waiting{cause="approval"}': 0,
    'approvals_total{approver="person"}': 2,
    'policy_verdicts_total{verdict="Pass"}': 1,
    'policy_verdicts_total{verdict="Hold"}': 1,
    'state_commands_total{command="list",outcome="Succeeded"}': 1,
  });
  // A Notifier gathers events for a while before it sends them.
  await until(async () => {
    const values = await shows({});
    expect(STAGES.filter((stage) => !POD_STAGES.includes(stage) && !(values[count(stage)] > 0))).toEqual([]);
    return true;
  });
});
