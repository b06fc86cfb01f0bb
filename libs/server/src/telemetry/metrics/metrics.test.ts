import { VANISHED_ANNOTATION } from '@terrapulse/api';
import { MemoryBudget } from '@terrapulse/storage';
import { describe, expect, it } from 'vitest';
import { Metrics } from './metrics';

const KINDS = ['stacks', 'runs', 'sets', 'pullRequests', 'pools', 'policies', 'notifiers'];

function metricsOf(objects: Record<string, object[]> = {}, isLeading = () => true) {
  const leader: any = {
    ...Object.fromEntries(KINDS.map((kind) => [kind, { all: () => objects[kind] ?? [] }])),
    budget: { bytesOf: () => 0, limitBytes: 0 },
    scheduler: { depth: 0 },
    leaderDependencies: { links: { views: () => [] } },
  };
  return new Metrics({ version: '1', leader: () => (isLeading() ? leader : undefined), memory: new MemoryBudget() });
}

async function seriesOf(metrics: Metrics): Promise<Record<string, number>> {
  const lines = (await metrics.scrape()).matchAll(/^terrapulse_(\S+) (\S+)$/gm);
  return Object.fromEntries([...lines].map(([, series, value]) => [series, Number(value)]));
}

/** Returns the series that are not 0, among those whose names begin with `prefix`. */
async function nonZero(metrics: Metrics, prefix: string) {
  const series = Object.entries(await seriesOf(metrics));
  return Object.fromEntries(series.filter(([name, value]) => name.startsWith(prefix) && value !== 0));
}

const run = (status: object, spec: object = {}): any => ({ kind: 'Run', spec, status: { timeline: [], ...status } });

/** Returns the metrics after one Run has gone through these statuses. */
function afterStatuses(statuses: object[], spec: object = {}) {
  const metrics = metricsOf();
  statuses.forEach((status, index) => {
    const before = run(statuses[index - 1] ?? { phase: 'Planning' }, spec);
    metrics.record({ type: 'status', before, after: run(status, spec) });
  });
  return metrics;
}

const inWave = { approval: { planId: 'p', approver: 'ann', wave: { rollout: 'r', number: 2, after: [{}] } } };
const verdict = (rulesHash: string, ...effects: string[]) => ({
  policy: { rulesHash, findings: effects.map((effect) => ({ effect })) },
});

describe('gauges', () => {
  it.each([
    ['approval', {}, {}, {}],
    ['hold', { hold: 'The source changed.' }, {}, {}],
    ['policy', { hold: 'Not that.', policyHold: 'Not that.' }, {}, {}],
    ['policy_failed', {}, { failure: { reason: 'PolicyFailed' } }, {}],
    ['window', { hold: 'The source changed.', window: {} }, {}, {}],
    ['review', { review: { refusal: 'It differs.' } }, {}, {}],
    ['wave', { hold: 'The source changed.' }, {}, inWave],
    ['wave_stopped', { wave: { rollout: 'r', state: 'Stopped' } }, {}, inWave],
  ])('counts a waiting plan once, as %s, and not after it has left', async (cause, more, status, spec) => {
    const phases = ['AwaitingApproval', 'Applying', 'Superseded'];
    const runs = phases.map((phase) => run({ phase, plan: { id: 'p', ...more }, ...status }, spec));
    expect(await nonZero(metricsOf({ runs }), 'plans_waiting')).toEqual({ [`plans_waiting{cause="${cause}"}`]: 1 });
  });

  it('counts the objects in trouble, and drops the counts when it stops leading', async () => {
    const failing = { status: { conditions: [{ type: 'Ready', status: 'False' }] } };
    const stacks = [
      { metadata: { annotations: { [VANISHED_ANNOTATION]: 'gone' } }, spec: { suspend: true } },
      { metadata: {}, spec: {}, status: { previews: { failure: {} } } },
      { metadata: {}, spec: {}, status: { previews: {} } },
    ];
    const pullRequests = [{ status: { phase: 'Planned', forgeFailure: {} } }, { status: { phase: 'Planned' } }];
    let isLeading = true;
    const metrics = metricsOf(
      { stacks, pullRequests, sets: [failing, {}], policies: [failing], notifiers: [failing, failing] },
      () => isLeading,
    );
    expect(await nonZero(metrics, '')).toEqual({
      'stacks{ready="Unknown",reason="Queued"}': 3,
      stacks_suspended: 1,
      stacks_vanished: 1,
      stacks_previews_failing: 1,
      'stack_sets{ready="False"}': 1,
      'stack_sets{ready="Unknown"}': 1,
      'pull_requests{phase="Planned"}': 2,
      pull_requests_forge_failing: 1,
      'notifiers{ready="False"}': 2,
      'policies{ready="False"}': 1,
      leader: 1,
      'build_info{version="1"}': 1,
    });
    isLeading = false;
    expect(await nonZero(metrics, '')).toEqual({ 'build_info{version="1"}': 1 });
  });
});

describe('counters', () => {
  it.each([
    ['automatic', { approver: 'approval.mode=Auto' }, {}],
    ['person', { approver: 'approval.planId' }, {}],
    ['wave', { approver: 'ann' }, inWave],
    ['review', { approver: 'ann (review of #1)', plan: { review: { approver: 'ann (review of #1)' } } }, {}],
  ])('counts an approval once, as %s', async (approver, status, spec) => {
    const metrics = afterStatuses(
      ['Applying', 'Succeeded'].map((phase) => ({ phase, ...status })),
      spec,
    );
    expect(await nonZero(metrics, 'approvals')).toEqual({ [`approvals_total{approver="${approver}"}`]: 1 });
  });

  it('counts each verdict once, by its most severe finding', async () => {
    const verdicts = [verdict('a'), verdict('a'), verdict('b', 'Hold', 'Warn'), verdict('c', 'Deny', 'Hold')];
    expect(await nonZero(afterStatuses(verdicts), 'policy')).toEqual({
      'policy_verdicts_total{verdict="Pass"}': 1,
      'policy_verdicts_total{verdict="Hold"}': 1,
      'policy_verdicts_total{verdict="Deny"}': 1,
    });
  });

  it.each([
    ['complete', { phase: 'Succeeded', recovery: { complete: true } }],
    ['incomplete', { phase: 'Succeeded', recovery: { complete: false } }],
    ['failed', { phase: 'Failed', recovery: { complete: true } }],
    ['withdrawn', { phase: 'Superseded', recovery: { complete: true } }],
  ])('counts a recovery once, as %s', async (result, status) => {
    const metrics = afterStatuses([status, status], { recover: {} });
    expect(await nonZero(metrics, 'recoveries')).toEqual({ [`recoveries_total{result="${result}"}`]: 1 });
  });

  it("measures the downloads of a Run's plan and apply", async () => {
    const downloads = [3000, 4500].map((durationMs) => ({ durationMs, mirrored: true }));
    const metrics = afterStatuses(['Applying', 'Succeeded'].map((phase) => ({ phase, downloads })));
    expect(await nonZero(metrics, 'download_duration_seconds_sum')).toEqual({
      'download_duration_seconds_sum{mirrored="true"}': 7.5,
    });
  });

  it('has a series before its first increment, which rate() would otherwise miss', async () => {
    const metrics = afterStatuses([{ phase: 'Failed', trigger: 'Preview', failure: { reason: 'PlanFailed' } }]);
    metrics.record({ type: 'forge-request', isWrite: true, succeeded: false });
    metrics.record({ type: 'notification', format: 'Teams', result: 'dropped' });
    expect(Object.keys(await seriesOf(metrics))).toEqual(Object.keys(await seriesOf(metricsOf())));
  });
});
