import { Assign } from '@terrapulse/protocol';
import { expect, it } from 'vitest';
import { bestOf, wantedVersion } from './wanted-version';

const PUBLISHED = ['1.6.2', '1.9.0', '1.9.10', '1.9.2', '1.10.0-rc1', '1.10.0', '1.11.0-beta1'];

it.each([
  { file: '1.9.2', chosen: '1.9.2' },
  { file: 'v1.9', chosen: '1.9.10' },
  { file: '1', chosen: '1.10.0' },
  { file: '~> 1.9', chosen: '1.10.0' },
  { file: '1.10.0-rc1', chosen: '1.10.0-rc1' },
  { file: 'latest', chosen: '1.10.0' },
  { file: 'latest:^1\\.9', chosen: '1.9.10' },
  { file: 'min:^1\\.9', chosen: '1.9.0' },
  { file: 'latest-allowed', chosen: '1.9.10' },
  { file: 'min-required', chosen: '1.9.0' },
  { file: '> 1.10.0', chosen: undefined },
])('chooses $chosen for a version file that says $file', ({ file, chosen }) => {
  const required = ['>= 1.7', '< 1.10'].map((value) => ({ path: 'versions.tf', value }));
  const tofu = { versionFile: { path: '.opentofu-version', value: file }, required };
  expect(bestOf(PUBLISHED, wantedVersion(Assign.fromPartial({ sourceVersions: { tofu } }), 'tofu'))).toBe(chosen);
});

it('does not take a pre-release for the release that is asked for', () => {
  const wanted = wantedVersion(Assign.fromPartial({ engineConstraint: '1.10.0' }), 'terraform');
  expect(bestOf(['1.10.0-rc1'], wanted)).toBeUndefined();
});

it('refuses an empty version file, unless the Stack names a version or uses the other engine', () => {
  const sourceVersions = { tofu: { versionFile: { path: '.opentofu-version', value: '' } } };
  const assign = Assign.decode(Assign.encode(Assign.fromPartial({ sourceVersions })).finish());
  expect(() => wantedVersion(assign, 'tofu')).toThrow('.opentofu-version gives no version.');
  expect(wantedVersion({ ...assign, engineConstraint: '1.9.2' }, 'tofu').exact).toBe('1.9.2');
  expect(wantedVersion(assign, 'terraform').request).toBeUndefined();
});
