import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { parseStackSpec } from '@terrapulse/api';
import { downloadSettings } from '@terrapulse/platform';
import { capture, ROOT } from '@terrapulse/tools';
import { expect, it } from 'vitest';
import { launch } from '../support/cli';
import { env, kubectl, Namespace, SYSTEM } from '../support/cluster';
import { INVALID_SPECS } from '../support/invalid-specs';
import { scratchDir } from '../support/machine';
import { stackManifest } from '../support/stacks';

const CHART = join(ROOT, 'apps/control-plane/chart');

it('has CRDs that plain `kubectl apply` accepts', async () => {
  // This is a dry run, because a real apply would take ownership of the CRDs' fields from Helm, and the next `helm
  // upgrade` would conflict.
  expect(await kubectl('apply', '--dry-run=server', '-f', join(CHART, 'generated'))).toMatch(
    /runnerpools.terrapulse.dev (configured|unchanged).*\n.*runs.terrapulse.dev (configured|unchanged).*\n.*stacks.terrapulse.dev (configured|unchanged)/,
  );
});

it('renders the same manifests from the values of 0.1.0, which are all that `--reuse-values` passes to the chart', async () => {
  const withOldValues = scratchDir();
  await cp(CHART, withOldValues, { recursive: true });
  await cp(join(ROOT, 'test/fixtures/chart-values-0.1.0.yaml'), join(withOldValues, 'values.yaml'));
  // The default CPU request has changed since 0.1.0, and `--reuse-values` keeps the old default. Both renders therefore
  // set the request explicitly.
  const render = async (chart: string) => {
    const text = await capture('helm', ['template', 'terrapulse', chart, '--set', 'resources.requests.cpu=100m'], {
      env,
    });
    // The control plane fills in the download settings that its configuration lacks, so those are compared afterwards.
    const config = JSON.parse(atob(/config\.json: (\S+)/.exec(text)![1]!));
    const { engines, cliConfig, mirror, providerCache } = config;
    return {
      manifests: text.replace(/(config\.json|checksum\/config): \S+/g, ''),
      config: { ...config, ...downloadSettings.parse({ engines, cliConfig, mirror, providerCache }) },
    };
  };
  expect(await render(withOldValues)).toEqual(await render(CHART));
});

it.for(INVALID_SPECS)('refuses %s', async ([, spec, message]) => {
  const input = JSON.stringify(stackManifest('app', spec, 'default'));
  await expect(capture('kubectl', ['apply', '--dry-run=server', '-f', '-'], { env, input })).rejects.toThrow(message);
});

it('fills in the same defaults as the local platform, and keeps variables of every type', async () => {
  const spec = { source: { git: { url: 'https://example.com/x' } }, vars: { a: [1, { b: true }], c: 1.5 } };
  const input = JSON.stringify(stackManifest('app', spec, 'default'));
  const stored = JSON.parse(
    await capture('kubectl', ['create', '--dry-run=server', '-o', 'json', '-f', '-'], { env, input }),
  );
  expect({ valid: true, value: stored.spec }).toEqual(parseStackSpec(spec));
});

it('does not let a Run be moved to another Stack', async (context) => {
  const namespace = await Namespace.create(context);
  const run = (stack: string) => ({
    apiVersion: 'terrapulse.dev/v1alpha1',
    kind: 'Run',
    metadata: { name: 'r' },
    spec: { stack },
  });
  await namespace.apply(run('a'));
  await expect(namespace.apply(run('b'))).rejects.toThrow('cannot be changed');
});

it.for([
  ['create', 'pods', 'yes'],
  ['update', 'pods', 'no'],
  ['create', 'pods --subresource=exec', 'no'],
  // A StackSet deletes the Stack that lists its units, and those that it made for pull requests.
  ['delete', 'stacks', 'yes'],
  ['update', 'stacksets', 'no'],
  ['delete', 'stacksets', 'no'],
  ['update', 'deployments/terrapulse -n terrapulse-system', 'no'],
  ['create', 'serviceaccounts --subresource=token', 'no'],
  ['create', 'rolebindings', 'no'],
])('asked whether the control plane may %s %s, RBAC answers %s', async ([verb, resource, answer]) => {
  const args = ['auth', 'can-i', verb!, ...resource!.split(' '), `--as=system:serviceaccount:${SYSTEM}:terrapulse`];
  expect((await launch('kubectl', args, { env }).finished).stdout.trim()).toBe(answer);
});
