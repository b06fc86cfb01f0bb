import { buildAccount } from '@terrapulse/api';
import { expect, it } from 'vitest';
import { Tracker } from './tracker';

const changes = (create: number) => ({
  create,
  update: 0,
  replace: 0,
  delete: 0,
  import: 0,
  move: 0,
  forget: 0,
  outputs: 0,
});
const condition = (type: string, status: string, reason: string) => ({ type, status, reason, message: '' });
const READY = condition('Ready', 'True', 'Succeeded');

function stack(status: any, lastRun: object = {}): any {
  const made: any = {
    metadata: { namespace: 'ns', name: 'app', uid: 'u', labels: { team: 'a' } },
    spec: {},
    status: { lastRun: { name: 'app-1', fingerprint: 'f', phase: 'Succeeded', ...lastRun }, ...status },
  };
  return { ...made, status: { ...made.status, account: buildAccount(made) } };
}
const ready = stack({ conditions: [READY] });
const working = stack({ conditions: [condition('Ready', 'Unknown', 'Planning')] });
const failed = (reason: string, more: object = {}, lastRun: object = {}) =>
  stack(
    { conditions: [condition('Ready', 'False', reason)], failure: { reason, message: `${Math.random()}` }, ...more },
    lastRun,
  );
const waiting = (id: string) =>
  stack({ conditions: [condition('Ready', 'False', 'AwaitingApproval')], pendingPlan: { id, changes: changes(1) } });
const drifted = (create: number, id?: string) =>
  stack(
    {
      conditions: [READY, condition('Drifted', 'True', 'DriftDetected')],
      lastCheck: { fingerprint: 'f', changes: changes(create) },
      pendingPlan: id && { id, changes: changes(create) },
    },
    { trigger: 'Drift' },
  );
const checkFailed = stack({
  conditions: [READY, condition('Drifted', 'Unknown', 'PlanFailed')],
  lastCheck: { failure: { reason: 'PlanFailed' } },
});
const approved = stack({ conditions: [condition('Ready', 'Unknown', 'Queued')] }, { phase: 'AwaitingApproval' });

const blank = () => new Tracker({ marks: {}, applies: {}, appliesSince: 1000 });
const restarted = (tracker: Tracker) => new Tracker(JSON.parse(JSON.stringify(tracker)));

it.each<[string, any[], string, object?]>([
  ['retries of one failure', [failed('PlanFailed'), working, failed('PlanFailed'), ready, ready], 'Failed Recovered'],
  ['alternating failures', ['ApplyFailed', 'RunnerLost', 'ApplyFailed'].map((one) => failed(one)), 'Failed Failed'],
  ['a failure of new inputs', [failed('PlanFailed'), failed('PlanFailed', {}, { fingerprint: 'g' })], 'Failed Failed'],
  ['a failure that comes back', [failed('PlanFailed'), ready, failed('PlanFailed')], 'Failed Recovered Failed'],
  ['a wait for a dependency', [failed('DependencyNotReady', { waitingFor: ['ns/base'] }), ready], ''],
  ['a stale plan that is made again', [failed('PlanStale', { retry: { failures: 1 } }), ready], ''],
  ['a failed drift check', [checkFailed, checkFailed, ready], 'Failed Recovered'],
  ['two plans', [waiting('a'), working, waiting('a'), waiting('b'), ready], 'AwaitingApproval AwaitingApproval'],
  ['an approved plan that waits for its time', [approved, ready], ''],
  ['drift that is found again', [drifted(1, 'a'), drifted(1), drifted(1, 'b'), ready], 'Drifted Recovered'],
  ['drift that grows', [drifted(1, 'a'), drifted(2, 'b')], 'Drifted Drifted'],
  ['the plan for drift, without Drifted', [drifted(1, 'a')], 'AwaitingApproval', { on: ['AwaitingApproval'] }],
  ['an unquoted `on`', [failed('PlanFailed'), ready], 'Recovered', { true: ['Recovered'] }],
  ["another team's Stack", [failed('PlanFailed')], '', { stackSelector: { matchLabels: { team: 'b' } } }],
])('reports %s, with a restart after each change', (_, versions, expected, spec = {}) => {
  let tracker = blank();
  const types = versions.flatMap((version) => {
    tracker = restarted(tracker);
    return tracker.onStack({ spec } as any, version).map(({ event }) => event.type);
  });
  expect(types.join(' ')).toBe(expected);
});

it('replays nothing when the spec is widened', () => {
  const tracker = blank();
  tracker.onStack({ spec: { on: ['Applied'] } } as any, failed('PlanFailed'));
  expect(tracker.onStack({ spec: {} } as any, failed('PlanFailed'))).toEqual([]);
});

it("gives a failed apply its Run's counts and approver", () => {
  const run = { name: 'app-1', changes: changes(3), approver: 'ana' };
  const [finding] = blank().onStack({ spec: {} } as any, failed('ApplyFailed'), run);
  expect(finding?.event).toMatchObject({ changes: { create: 3 }, approver: 'ana' });
});

it('reports an apply once, and neither the past, a failed apply nor an edit of the state', () => {
  let tracker = blank();
  const reports = (more: object) => {
    const entry: any = {
      id: 'a',
      action: 'apply',
      outcome: 'Succeeded',
      finishedAt: new Date(2000).toISOString(),
      ...more,
    };
    return (tracker = restarted(tracker)).onApply({ spec: {} } as any, 'app', undefined, entry) !== undefined;
  };
  expect({
    past: reports({ finishedAt: new Date(999).toISOString() }),
    failed: reports({ outcome: 'Failed' }),
    edit: reports({ action: 'state rm' }),
    first: reports({}),
    again: reports({}),
    forgotten: (tracker.forgetAppliesBefore(3000), reports({})),
  }).toEqual({ past: false, failed: false, edit: false, first: true, again: false, forgotten: false });
});
