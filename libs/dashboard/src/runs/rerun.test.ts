import { expect, it } from 'vitest';
import { rerunOf } from './rerun';

const failed = (spec = {}, status = {}): any => ({
  metadata: { namespace: 'default', name: 'app-1', uid: 'a' },
  spec: { stack: 'app', ...spec },
  status: { phase: 'Failed', trigger: 'Created', ...status },
});
const stack = (spec = {}, status = {}, metadata = {}): any => ({
  metadata: { namespace: 'default', name: 'app', ...metadata },
  spec,
  status: { lastRun: { name: 'app-1' }, ...status },
});
const DELETED = { deletionTimestamp: '2026-01-01T00:00:00Z' };

it.each([
  [undefined, undefined],
  ['Manual', undefined],
  ['PlanOnly', undefined],
  ['Auto', 'Auto'],
  ['AutoUnlessDestructive', 'AutoUnlessDestructive'],
  ['Reviewed', 'Reviewed'],
])('retries a Stack whose approval mode is %s, and sets `unreviewed` to %s', (mode, unreviewed) => {
  expect(rerunOf(failed(), stack({ approval: { mode } }))).toEqual({ type: 'retry', unreviewed, waitingFor: [] });
});

it('makes a one-off Run if the Stack has a newer Run, and names the dependency that it will not wait for', () => {
  const movedOn = stack({}, { lastRun: { name: 'app-2' }, waitingFor: ['default/network'] });
  expect(rerunOf(failed(), movedOn)).toEqual({ type: 'oneOff', isSuspended: false, waitingFor: ['default/network'] });
});

it("warns that retrying a deleted Stack's destroy skips review, even in Manual mode", () => {
  expect(rerunOf(failed({}, { destroy: true }), stack({}, {}, DELETED))).toMatchObject({ unreviewed: 'Destroy' });
});

it.each([
  ['no longer exists', failed(), undefined],
  ['is a preview', failed({ preview: { namespace: 'default', name: 'infra-7' } }), stack()],
  ['is being deleted', failed(), stack({}, {}, DELETED)],
  ['waits until it is resumed', failed({}, { destroy: true }), stack({ suspend: true }, {}, DELETED)],
  ['Nothing is left to recover', failed({ recover: {} }), stack({}, { settled: {} })],
])('refuses to run again, with a reason that says "%s"', (why, run, current) => {
  expect(rerunOf(run, current)).toEqual({ type: 'refused', why: expect.stringContaining(why) });
});
