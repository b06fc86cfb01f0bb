import {
  DEFAULT_BACKEND,
  DEFAULT_SCHEDULING,
  DEFAULT_TIMEOUTS,
  SUPERSEDED_ANNOTATION,
  timestamp,
} from '@terrapulse/api';
import { failure } from '@terrapulse/failures';
import { describe, expect, it } from 'vitest';
import { observeState } from '../observe/state';
import { NO_RULES } from '../observe/approval';
import { decide } from './decide';

const NOW = Date.parse('2026-01-01T00:00:00Z');
const at = timestamp(NOW);
const alive = { state: 'alive', connected: true, silentAt: NOW + 15_000 };
const record = { name: 'app-1-a', uid: 'pod', templateHash: 'h', requestedAt: at, connectedAt: at };
const plan = { id: 'plan-1', changes: { create: 1 } };

const denying = { findings: [{ policy: 'ns/p', effect: 'Deny', message: 'No.' }] };

function step(status: object | undefined, state: object, context: object = {}, metadata: object = {}) {
  const run = {
    metadata: { namespace: 'ns', name: 'app-1', uid: 'uid', ...metadata },
    spec: { stack: 'app' },
    status: status && { stage: 'admit', message: '', startedAt: at, timeline: [], ...status },
  };
  const defaults = {
    now: NOW,
    leaderSince: 0,
    admission: {},
    spec: { ...DEFAULT_SCHEDULING, timeouts: DEFAULT_TIMEOUTS, backend: DEFAULT_BACKEND },
    stack: { metadata: {}, spec: { approval: { mode: 'Auto' } } },
    timeouts: DEFAULT_TIMEOUTS,
  };
  return decide({ ...NO_RULES, ...state } as any, { run, ...defaults, ...context } as any);
}

const awaitingRunner = (allocation: object) => ({ type: 'awaitingPlanRunner', allocation });

it('shows why a queued Run has no runner', () => {
  const queued = awaitingRunner({ type: 'queued', reason: { message: 'Waiting for a runner.' } });
  expect(step(undefined, queued)).toMatchObject({
    status: { phase: 'Queued', message: 'Waiting for a runner.' },
    effects: [],
  });
});

describe('a Run whose runner is starting', () => {
  const unconnected = { ...record, connectedAt: undefined };
  const starting = { phase: 'Starting', runner: unconnected, timeline: [{ stage: 'start', startedAt: at }] };
  const startingWith = (problem?: object) =>
    awaitingRunner({
      type: 'assigned',
      runner: { key: 'ns/app-1-a', record: unconnected, health: { state: 'starting', stage: 'start', problem } },
    });
  const late = NOW + 300_000;

  it("shows the runner's problem at once, and fails with that problem at the deadline", () => {
    const problem = failure('ImagePullFailed', { message: 'no image' });
    const state = startingWith(problem);
    expect(step(starting, state).status).toMatchObject({ phase: 'Starting', failure: problem });
    expect(step(starting, state, { now: late }).status).toMatchObject({ phase: 'Failed', failure: problem });
  });

  it('does not count the time without a leader against the deadline', () => {
    expect(step(starting, startingWith(), { now: late }).status.failure?.reason).toBe('StageTimeout');
    expect(step(starting, startingWith(), { now: late, leaderSince: late - 1000 }).status.phase).toBe('Starting');
  });

  it('takes another runner that it is offered', () => {
    const offered = awaitingRunner({ type: 'offered', offer: { name: 'app-1-b', templateHash: 'new' } });
    expect(step(starting, offered)).toMatchObject({ status: { runner: { name: 'app-1-b' } }, effects: ['launch'] });
  });
});

it("applies a plan that a person approved only after the Stack's current generation has confirmed it", () => {
  const approval = { planId: plan.id, approver: 'ana' };
  const status = { phase: 'AwaitingApproval', stage: 'approval', message: '', startedAt: at, timeline: [], plan };
  const phaseWith = (lastRun: object) =>
    step(
      undefined,
      { type: 'awaitingApproval' },
      {
        run: { metadata: {}, spec: { approval }, status },
        stack: { metadata: { generation: 2 }, spec: {}, status: { lastRun } },
      },
    ).status.phase;
  expect({
    unconfirmed: phaseWith({ generation: 2 }),
    confirmedBeforeAnEdit: phaseWith({ generation: 1, confirmedPlan: plan.id }),
    confirmed: phaseWith({ generation: 2, confirmedPlan: plan.id }),
  }).toEqual({ unconfirmed: 'AwaitingApproval', confirmedBeforeAnEdit: 'AwaitingApproval', confirmed: 'Applying' });
});

describe('an apply', () => {
  const approved = { phase: 'Applying', runner: record, plan, backend: 'managed', approver: 'me' };
  const job = { kind: 'Apply', assignedAt: at };
  const begun = { ...approved, stage: 'apply', job };
  const ready = (readiness: object) => ({ type: 'readyToApply', runner: record, readiness });
  const applying = (health: object, report?: object) => ({ type: 'applying', job, plan, doubts: [], health, report });
  const lost = failure('RunnerLost', { message: 'Gone.' });

  it('is assigned only after the ledger has registered it and it has the lock', () => {
    const at = (readiness: object, more = {}) => step(approved, ready(readiness), { spec: undefined, ...more });
    expect(at({ state: 'available' }).effects).toEqual(['register']);
    expect(at({ state: 'available' }, { isUninstalling: true }).effects).toEqual([]);
    expect(at({ state: 'locked', holder: { id: 'other', who: 'ana' } })).toMatchObject({
      effects: [],
      status: { phase: 'Applying', failure: { reason: 'StateLocked' } },
    });
    expect(at({ state: 'stale', why: '' }).status).toMatchObject({ phase: 'Failed', failure: { reason: 'PlanStale' } });
    expect(at({ state: 'ready' })).toMatchObject({ effects: ['assign'], status: { job: { kind: 'Apply' } } });
  });

  it.each([
    ['superseded', { annotations: { [SUPERSEDED_ANNOTATION]: 'true' } }, 'Superseded'],
    ['deleted', { deletionTimestamp: at }, 'Cancelled'],
  ])('does not begin if its Run is %s, but continues if it has already begun', async (_how, metadata, phase) => {
    const observeAndStep = async (status: object) => {
      const allocation = { type: 'assigned', runner: { record, health: alive } };
      const known = { admission: {}, approval: { readiness: { state: 'ready' } }, allocation, now: NOW };
      const run: any = { metadata, spec: {}, status };
      return step(status, await observeState(run, known as any, { states: {} } as any), {}, metadata);
    };
    expect(await observeAndStep(approved)).toMatchObject({ status: { phase }, effects: [] });
    expect(await observeAndStep(begun)).toMatchObject({ status: { phase: 'Applying' } });
  });

  it('does not begin if its Stack is gone, but continues if it has already begun', () => {
    const noStack = { admission: undefined, spec: undefined, stack: undefined };
    expect(step(approved, { type: 'unadmitted' }, noStack)).toMatchObject({
      status: { phase: 'Cancelled' },
      effects: [],
    });
    expect(step(begun, applying(alive), noStack).status.phase).toBe('Applying');
  });

  it.each([true, false])(
    'gets no second runner, and keeps its lock unless its runner is proven to have ended (proven: %s)',
    (proven) => {
      const { status, effects } = step(begun, applying({ state: 'gone', proven, failure: lost }));
      expect({
        phase: status.phase,
        reason: status.failure?.reason,
        keepsLock: status.job?.keepsLock,
        effects,
      }).toEqual({
        phase: 'Failed',
        reason: 'ApplyOutcomeUnknown',
        keepsLock: proven ? undefined : true,
        effects: [],
      });
    },
  );

  it('succeeds if its agent reported success, even if the runner has since gone', () => {
    const report = { stages: [], warnings: [], outcome: { type: 'applied' } };
    expect(step(begun, applying({ state: 'gone', proven: true, failure: lost }, report)).status.phase).toBe(
      'Succeeded',
    );
  });

  it.each([
    ['a window has closed', { closed: { policies: ['ns/p'], until: NOW + 1000, isExact: true } }, 'AwaitingApproval'],
    ['a Policy has changed', { judgement: { state: 'judging' } }, 'AwaitingApproval'],
    ['a Policy now denies the plan', { judgement: { state: 'judged', verdict: denying } }, 'Failed'],
    ['a new Policy has no plan to read', { judgement: { state: 'noInput' } }, 'Failed'],
  ])('does not begin if %s while it waited for its runner', (_, ruling, phase) => {
    const policies = { ...NO_RULES.policies, ...ruling };
    const decision = step(approved, { ...ready({ state: 'available', registered: false }), policies });
    expect(decision).toMatchObject({ status: { phase, approver: undefined }, effects: [] });
  });

  it('waits for approval again if the Stack is now Manual, or has not yet confirmed an edit', () => {
    const manual = { metadata: {}, spec: {} };
    const edited = {
      metadata: { generation: 2 },
      spec: { approval: { mode: 'Auto' } },
      status: { lastRun: { generation: 1 } },
    };
    for (const stack of [manual, edited]) {
      expect(step(approved, ready({ state: 'available', registered: false }), { stack })).toMatchObject({
        status: { phase: 'AwaitingApproval' },
        effects: [],
      });
    }
  });

  it('keeps its recorded deadline when its Stack is deleted', () => {
    const longJob = { ...job, timeout: '12h' };
    const state = { ...applying({ ...alive, silentAt: Infinity }), job: longJob };
    const context = { spec: undefined, now: NOW + 5 * 3_600_000 };
    expect(step({ ...begun, job: longJob }, state, context).effects).toEqual(['assign']);
  });

  it('shows how long a slow resource has taken, and asks for a reconcile when that figure next changes', () => {
    const items = [
      { address: 'aws_eks_cluster.this', action: 'create', state: 'Running', startedAfterMs: 0, durationMs: 0 },
    ];
    const report = { stages: [], warnings: [], resources: { total: 3, applied: 1, failed: 0, items } };
    const state = applying({ ...alive, silentAt: Infinity }, report);
    expect(step(begun, state, { now: NOW + 254_000 })).toMatchObject({
      status: { message: 'Applying: 1 of 3 done. Waiting on aws_eks_cluster.this (create, 4m10s so far).' },
      revisitAt: NOW + 260_000,
    });
  });
});
