import { join } from 'node:path';
import { RUNS, STACKS } from '@terrapulse/api';
import { expect, it } from 'vitest';
import { Machine } from '../support/machine';
import { autoStack, gatedModule, list, TRIVIAL, withReason } from '../support/stacks';
import { until } from '../support/wait';

const inNamespace = (namespace: string, stack: any) => ({ ...stack, metadata: { ...stack.metadata, namespace } });

it('does not let 500 queued Runs in one namespace starve another', async () => {
  const machine = new Machine();
  const runsIn = (namespace: string) => machine.store.list(RUNS, { namespace });
  await machine.serve(
    inNamespace('busy', autoStack('first', gatedModule(join(machine.dir, 'gate')))),
    '--max-runners',
    '1',
  );
  await until(() => machine.read('gate.starts'));
  const crowd = Array.from({ length: 500 }, (_, n) => autoStack(`s${n}`, TRIVIAL, { runner: { priority: n } }));
  await machine.apply(list(...crowd.map((stack) => inNamespace('busy', stack))));
  await until(async () => (await runsIn('busy')).filter(({ status }) => status?.phase === 'Queued').length === 500);
  await machine.apply(inNamespace('quiet', autoStack('app', TRIVIAL)));
  const quiet = () => machine.store.get(STACKS, { namespace: 'quiet', name: 'app' });
  await until(async () =>
    (await runsIn('quiet'))[0]?.status?.message.includes('all 1 that may run at once are in use'),
  );

  machine.write('gate', '');
  await until(async () => withReason(await quiet(), 'Succeeded'));
  const begun = await until(async () => {
    const runs = [...(await runsIn('busy')), ...(await runsIn('quiet'))].filter(({ status }) => status?.runner);
    return (
      runs.length >= 3 &&
      runs.sort((a, b) => a.status!.runner!.requestedAt.localeCompare(b.status!.runner!.requestedAt))
    );
  });
  expect((begun as any[]).slice(0, 3).map(({ metadata }) => metadata.name)).toEqual(['first-1', 'app-1', 's499-1']);
});
