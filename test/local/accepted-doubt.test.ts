import { isCleanedUp } from '@terrapulse/api';
import { expect, it } from 'vitest';
import { Machine } from '../support/machine';
import { autoStack, running } from '../support/stacks';
import { until } from '../support/wait';

it('stops advising a recovery once a person has accepted the state of a killed apply', async () => {
  const machine = new Machine();
  const killEngine = 'kill -9 $PPID';
  await machine.serve(autoStack('app', running(killEngine), { retry: { interval: '1h' } }));
  await machine.reaches('app', 'ApplyOutcomeUnknown');
  await until(async () => isCleanedUp(await machine.run('app-1')));
  expect((await machine.cli('state', 'accept', 'app', '--yes')).code).toBe(0);
  const { status } = await machine.reaches('app', 'AwaitingApproval');
  expect(status.account.plan.heldBecause).toContain('accepted a state');
  expect((await machine.cli('why', 'app')).stdout).not.toContain('terrapulse recover');
});
