import {
  DEFAULT_SCHEDULING,
  findCondition,
  REFRESH_REQUESTED_AT_ANNOTATION,
  REQUESTED_AT_ANNOTATION,
  RUN_FINALIZER,
} from '@terrapulse/api';
import { failure } from '@terrapulse/failures';
import { describe, expect, it } from 'vitest';
import { decide, statusWithObstacle } from './decide';

const inputs = { state: 'resolved', revision: 'r1', fingerprint: 'f1' };
const lastRun = {
  name: 'app-1',
  phase: 'Planning',
  trigger: 'Created',
  revision: 'r1',
  fingerprint: 'f1',
  generation: 1,
};
const run = (name: string, status: object, metadata: object = {}) => ({
  metadata: { name, ...metadata },
  spec: {},
  status: { timeline: [], ...status },
});

function step(status: object | undefined, facts: object = {}, metadata: object = {}) {
  const stack = {
    metadata: { namespace: 'ns', name: 'app', generation: 1, ...metadata },
    spec: { source: {} },
    status,
  };
  return decide({
    stack,
    inputs,
    scheduling: DEFAULT_SCHEDULING,
    runs: [],
    isTaken: () => false,
    retries: true,
    now: 0,
    random: 0,
    ...facts,
  } as any);
}

const afterSuccess = () => step({ lastRun }, { runs: [run('app-1', { phase: 'Succeeded' })] });

it('names the same Run again until that Run exists', () => {
  const first = step(undefined);
  expect([first.action, step(first.status).action]).toMatchObject([{ name: 'app-1' }, { name: 'app-1' }]);
});

it('never reuses a Run name for different inputs', () => {
  const changed = { inputs: { ...inputs, fingerprint: 'f2' } };
  expect(step(step(undefined).status, changed).action).toMatchObject({ name: 'app-2', replaces: 'app-1' });
});

it('stays Ready, and writes nothing, while a new control plane fetches the source', () => {
  const { status } = afterSuccess();
  expect(step(status, { inputs: { state: 'fetching' }, now: 99 })).toEqual({ status });
  expect(step(status, { now: 99 })).toEqual({ status, revisitAt: expect.any(Number) });
});

it('starts no Run until the previous Run has released its runner and lock', () => {
  const changed = { inputs: { ...inputs, fingerprint: 'f2' } };
  const ended = (finalizers: string[]) => [run('app-1', { phase: 'Superseded' }, { finalizers })];
  expect(step({ lastRun }, { ...changed, runs: ended([RUN_FINALIZER]) }).action).toBeUndefined();
  expect(step({ lastRun }, { ...changed, runs: ended([]) }).action).toMatchObject({ name: 'app-2' });
});

it('makes five Runs in two minutes if the runner always fails, and keeps the first failure in the status', () => {
  let status: any;
  const runs: object[] = [];
  const startedAt: number[] = [];
  for (let now = 0; now <= 120_000; now += 250) {
    const decision = step(status, { runs, now });
    status = decision.status;
    if (decision.action?.type !== 'create-run') continue;
    const cause = failure('AgentCrashed', { message: `crash ${startedAt.push(now)}` });
    runs.push(run(decision.action.name, { phase: 'Failed', failure: cause }));
  }
  expect(startedAt).toEqual([0, 5250, 15_500, 35_750, 76_000]);
  expect({ first: status.retry.first.message, shown: status.failure.message }).toEqual({
    first: 'crash 1',
    shown: 'crash 5',
  });
  expect(findCondition(status, 'Reconciling')?.message).toContain('Attempt 6 starts at');
});

it('stalls on a terminal failure until the spec changes or someone requests a Run', () => {
  const runs = [run('app-1', { phase: 'Failed', failure: failure('PlanFailed', { message: 'typo', terminal: true }) })];
  const { status, revisitAt } = step({ lastRun }, { runs });
  expect({
    stalled: findCondition(status, 'Stalled')?.status,
    revisitAt,
    laterAction: step(status, { runs, now: 1e9 }).action,
  }).toEqual({ stalled: 'True', revisitAt: undefined, laterAction: undefined });
  for (const metadata of [{ generation: 2 }, { annotations: { [REQUESTED_AT_ANNOTATION]: 'now' } }]) {
    expect(step(status, { runs }, metadata).action).toMatchObject({ name: 'app-2' });
  }
});

it('replaces a deleted Run, but not a cancelled Run', () => {
  expect(step({ lastRun }).status.lastRun?.name).toBe('app-2');
  const runs = [run('app-1', { phase: 'Cancelled', failure: failure('Cancelled', { message: 'Stopped.' }) })];
  const { status, action } = step({ lastRun }, { runs, now: 1e9 });
  expect({ stalled: findCondition(status, 'Stalled')?.reason, action }).toEqual({
    stalled: 'Cancelled',
    action: undefined,
  });
});

it('shows the last failure during a retry, until the retry gets past the stage that failed', () => {
  const last = failure('AgentCrashed', { message: 'crash' });
  const reasonIn = (phase: string, stage: string) =>
    findCondition(
      step({ lastRun, retry: { failures: 1, first: last, last } }, { runs: [run('app-1', { phase, stage })] }).status,
      'Ready',
    )?.reason;
  expect(reasonIn('Starting', 'start')).toBe('AgentCrashed');
  expect(reasonIn('Planning', 'plan')).toBe('Planning');
});

it.for([
  ['is being replaced', run('app-1', { phase: 'Planning' })],
  ['is not cleaned up yet', run('app-1', { phase: 'Superseded' }, { finalizers: [RUN_FINALIZER] })],
] as const)('shows a failure of older inputs only if it left the state in doubt, while a Run %s', ([, earlier]) => {
  const reasonAfter = (reason: any) => {
    const last = failure(reason, { message: 'killed' });
    const facts = { inputs: { ...inputs, fingerprint: 'f2' }, runs: [earlier] };
    const { status } = step({ lastRun, retry: { failures: 1, first: last, last } }, facts);
    return status.conditions?.map((condition) => condition.reason);
  };
  expect(reasonAfter('ApplyOutcomeUnknown')).toEqual(['ApplyOutcomeUnknown', 'Retrying']);
  expect(reasonAfter('PlanFailed')).toEqual(['Queued', 'Queued']);
});

it('retries a failed remediation with the trigger Drift, so that mode Auto does not approve the retry', () => {
  const settled = { fingerprint: 'f1', revision: 'r1', run: 'app-0', checkedAt: '1970-01-01T00:00:00Z' };
  const runs = [
    run('app-1', { phase: 'Failed', job: { kind: 'Apply' }, failure: failure('ApplyFailed', { message: 'no' }) }),
  ];
  const { status } = step({ settled, lastRun: { ...lastRun, trigger: 'Drift' } }, { runs });
  expect(findCondition(status, 'Ready')?.reason).toBe('ApplyFailed');
  expect(step(status, { runs, now: 1e6 }).status.lastRun).toMatchObject({ name: 'app-2', trigger: 'Drift' });
  const afterOneOff = {
    ...status,
    lastRun: { ...lastRun, name: 'look', uid: 'u', trigger: 'OneOff', phase: 'Succeeded' },
  };
  expect(step(afterOneOff, { runs, now: 1e6 }).status.lastRun?.trigger).toBe('Drift');
});

it('shows the obstacle that stopped a pass, and keeps the rest of the status', () => {
  const drifted = { type: 'Drifted', status: 'True', reason: 'DriftDetected', message: '', lastTransitionTime: 'then' };
  const shown = (metadata: object) => {
    const stack: any = {
      metadata: { name: 'app', generation: 2, ...metadata },
      spec: {},
      status: { lastRun, conditions: [drifted] },
    };
    return statusWithObstacle(stack, failure('StoreFailed', { message: 'quota' }), 0);
  };
  expect(shown({})).toMatchObject({
    lastRun,
    observedGeneration: 2,
    failure: { reason: 'StoreFailed' },
    conditions: [{ type: 'Ready', status: 'False' }, { type: 'Reconciling' }, drifted],
  });
  expect(shown({ deletionTimestamp: 'now' }).failure?.reason).toBe('DeletionBlocked');
});

describe('a request to read the source again', () => {
  const refresh = { annotations: { [REFRESH_REQUESTED_AT_ANNOTATION]: 'now' } };
  const noRetries = { ...DEFAULT_SCHEDULING, retry: { ...DEFAULT_SCHEDULING.retry, limit: 0 } };

  it.for([
    ['a cancelled Run', 'Cancelled', {}, DEFAULT_SCHEDULING, false],
    ['a used-up retry limit', 'ApplyFailed', {}, noRetries, false],
    ['a failure that is backing off', 'ApplyFailed', {}, DEFAULT_SCHEDULING, true],
    ['a failure that stalls', 'PlanFailed', { terminal: true }, DEFAULT_SCHEDULING, true],
  ] as const)(
    'starts no Run after %s, unless `serve --once` may retry it',
    ([, reason, more, scheduling, onceRetries]) => {
      const phase = reason === 'Cancelled' ? reason : 'Failed';
      const runs = [run('app-1', { phase, failure: failure(reason, { message: 'no', ...more }) })];
      const { status } = step({ lastRun }, { runs, scheduling });
      const starts = (retries: boolean) => step(status, { runs, scheduling, retries }, refresh).action !== undefined;
      expect({ serve: starts(true), once: starts(false) }).toEqual({ serve: false, once: onceRetries });
    },
  );
});

describe('an applied Stack whose source is unreachable', () => {
  const { status: applied } = afterSuccess();
  const failing = (reason: any) => ({ inputs: { state: 'failed', failure: failure(reason, { message: 'down' }) } });
  const down = failing('SourceUnreachable');
  const readyOf = ({ status }: any) => findCondition(status, 'Ready')?.status;

  it('stays Ready for ten minutes, counted across a restart of the control plane', () => {
    const first = step(applied, { ...down, now: 1000 });
    const restarted = step(first.status, { inputs: { state: 'fetching' }, now: 300_000 });
    expect(first.revisitAt).toBe(601_000);
    expect(readyOf(step(restarted.status, { ...down, now: 600_999 }))).toBe('True');
    const late = step(restarted.status, { ...down, now: 601_000 });
    expect(late.status).toMatchObject({ sourceOutage: undefined, account: { state: 'Failed' } });
    expect(readyOf(step(late.status, { ...down, now: 602_000 }))).toBe('False');
  });

  const oneOff = run('look', { trigger: 'OneOff', phase: 'Queued' }, { finalizers: [RUN_FINALIZER] });
  it.for([
    ['the host refuses the credentials', failing('SourceAuthFailed'), {}],
    ['the Stack is edited', down, { generation: 2 }],
    ['someone asks for a Run', down, { annotations: { [REQUESTED_AT_ANNOTATION]: 'now' } }],
    ['a one-off Run waits', { ...down, runs: [oneOff] }, {}],
    ['`serve --once` needs an answer', { ...down, retries: false }, {}],
  ] as const)('fails at once if %s', ([, facts, metadata]) => {
    expect(readyOf(step(applied, facts, metadata))).toBe('False');
  });
});

it('keeps an applied Stack Ready during a slow fetch, and reports the delay', () => {
  const { status } = afterSuccess();
  expect(step(status, { inputs: { state: 'fetching', delay: 'It is slow.' } }).status.account).toMatchObject({
    state: 'Ready',
    summary: 'Revision r1 is applied. Fetching the source. It is slow.',
  });
});
