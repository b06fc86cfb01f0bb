import { approverByPlanId, waitsForPerson } from '@terrapulse/api';
import { ApplyRecord } from '@terrapulse/state';
import { expect, it } from 'vitest';
import { readWave } from './waves';

const ref = (name: string, required?: boolean) => ({ namespace: 'ns', stack: name, run: name, planId: name, required });

function run(name: string, number: number, after: object[], phase = 'AwaitingApproval', more: any = {}): any {
  return {
    metadata: { namespace: 'ns', name },
    spec: {
      stack: name,
      approval: { planId: name, approver: 'ana', wave: { rollout: more.rollout ?? 'r', number, after } },
    },
    status: { phase, plan: { id: name, wave: more.wave } },
  };
}

async function stateOf(waiting: any, stored: any[], { cached = [], recorded = [], suspend = false }: any = {}) {
  const finder = (runs: any[]) => (wanted: any) => runs.find(({ metadata }) => metadata.name === wanted.name);
  const sources: any = {
    runs: { get: finder(cached) },
    stacks: { get: () => ({ spec: { suspend } }) },
    store: { get: async (_: unknown, wanted: any) => finder(stored)(wanted) },
    failedRollouts: { causeOf: () => undefined },
    states: { record: { read: () => [recorded], hasApplied: ApplyRecord.prototype.hasApplied } },
  };
  return (await readWave(waiting, sources))?.state;
}

const second = run('b', 2, [ref('a')]);

it.each([
  ['AwaitingApproval', 'Waiting'],
  ['Applying', 'Waiting'],
  ['Succeeded', 'Due'],
  ['Superseded', 'Due'],
  ['Failed', 'Stopped'],
  ['Cancelled', 'Stopped'],
])('after a plan that is %s, the next wave is %s', async (phase, state) => {
  expect(await stateOf(second, [run('a', 1, [], phase)])).toBe(state);
});

it('waits for the wave before a superseded plan, and stops if that plan was of a dependency', async () => {
  const earlier = (phase: string) => [run('a', 1, [], phase), run('b', 2, [ref('a')], 'Superseded')];
  const third = run('c', 3, [ref('b')]);
  expect({
    applying: await stateOf(third, earlier('Applying')),
    failed: await stateOf(third, earlier('Failed')),
    succeeded: await stateOf(third, earlier('Succeeded')),
    dependency: await stateOf(run('c', 3, [ref('b', true)]), earlier('Succeeded')),
  }).toEqual({ applying: 'Waiting', failed: 'Stopped', succeeded: 'Due', dependency: 'Stopped' });
});

it('stops for a suspension, another approval, a cycle or a missing Run, unless the record shows its apply', async () => {
  const unapproved = { ...run('a', 1, []), spec: { stack: 'a' } };
  expect({
    suspended: await stateOf(second, [run('a', 1, [])], { suspend: true }),
    approvedAgain: await stateOf(second, [run('a', 1, [], 'Succeeded', { rollout: 'other' })]),
    cycle: await stateOf(second, [run('a', 2, [ref('b')])]),
    gone: await stateOf(second, [], { recorded: [{ planId: 'a', outcome: 'Failed' }] }),
    recorded: await stateOf(second, [], { recorded: [{ planId: 'a', outcome: 'Succeeded' }] }),
    staleCache: await stateOf(second, [run('a', 1, [])], { cached: [unapproved] }),
  }).toEqual({
    ...{ suspended: 'Stopped', approvedAgain: 'Stopped', cycle: 'Stopped', gone: 'Stopped' },
    ...{ recorded: 'Due', staleCache: 'Waiting' },
  });
});

it('stays stopped until the plan is approved again, and stops the waves after it', async () => {
  const wave = { rollout: 'r', state: 'Stopped' };
  const stopped = run('b', 2, [ref('a')], 'AwaitingApproval', { wave });
  expect(await stateOf(stopped, [run('a', 1, [], 'Succeeded')])).toBe('Stopped');
  expect(await stateOf(run('c', 3, [ref('b')]), [stopped])).toBe('Stopped');
  const again = run('b', 2, [ref('a')], 'AwaitingApproval', { wave, rollout: 'new' });
  expect(await stateOf(again, [run('a', 1, [], 'Succeeded', { rollout: 'new' })])).toBe('Due');
});

it("has the Stack confirm its inputs only when the plan's turn has come", () => {
  const seenAs = (state: string) => {
    const one = run('b', 2, [ref('a')], 'AwaitingApproval', { wave: { rollout: 'r', state } });
    return { confirms: approverByPlanId(one, one.status.plan, undefined), needsPerson: waitsForPerson(one, undefined) };
  };
  expect(['Waiting', 'Due', 'Stopped'].map(seenAs)).toEqual([
    { confirms: undefined, needsPerson: false },
    { confirms: 'ana', needsPerson: false },
    { confirms: undefined, needsPerson: true },
  ]);
});
