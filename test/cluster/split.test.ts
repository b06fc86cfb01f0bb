import { capture } from '@terrapulse/tools';
import { expect, it } from 'vitest';
import { launchCli } from '../support/cli';
import { controlPlanes, env, helm, json, kubectl, leader, Namespace, SYSTEM } from '../support/cluster';
import { policyManifest } from '../support/policies';
import { autoStack, conditionOf, gatedModule, stackManifest, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

const CHART = 'apps/control-plane/chart';
const DESTROY = { deletionPolicy: 'Destroy' };

async function upgradeFirst(...args: string[]) {
  await helm('upgrade', 'terrapulse', CHART, '--force-conflicts', '--wait', ...args);
  await until(async () => (await controlPlanes()).every((pod) => !pod.metadata.deletionTimestamp));
  await leader();
}

const finalizersIn = (namespace: Namespace) =>
  namespace.kubectl('get', 'stacks,runs,secrets', '-o', 'jsonpath={..finalizers}');

it(
  'splits a cluster between two releases, each of which touches only its own namespaces',
  { timeout: 300_000 },
  async (context) => {
    const [ofFirst, ofSecond, alsoOfSecond, home] = await Promise.all([
      Namespace.create(context),
      Namespace.create(context),
      Namespace.create(context),
      Namespace.create(context),
    ]);
    const helmSecond = (...args: string[]) => capture('helm', [...args, '--namespace', home.name], { env });
    const values = `crds.install=false,replicas=1,watchNamespaces={${ofSecond.name},${alsoOfSecond.name}}`;
    const installSecond = () => helmSecond('install', 'second', CHART, '--wait', '--set', values);
    const uninstall = (...args: string[]) => launchCli(['uninstall', '--yes', ...args], { env }).finished;
    context.onTestFinished(async () => {
      await helmSecond('uninstall', 'second', '--ignore-not-found', '--no-hooks').finally(() =>
        upgradeFirst('--reset-values'),
      );
    }, 180_000);

    await installSecond();
    const twice = await ofSecond.cli(['doctor']);
    expect([twice.code, twice.stdout]).toEqual([
      1,
      expect.stringMatching(/More than one release serves.*all namespaces/),
    ]);
    await upgradeFirst('--reuse-values', '--set', `watchNamespaces={${ofFirst.name}}`);

    const elsewhere = { name: 'app', namespace: ofFirst.name };
    await Promise.all([
      home.apply(autoStack('app', TRIVIAL)),
      ofFirst.apply(autoStack('app', TRIVIAL, DESTROY), autoStack('busy', gatedModule('/tmp/gate'))),
      ofSecond.apply(
        autoStack('app', TRIVIAL, DESTROY),
        autoStack('dependant', TRIVIAL, { dependsOn: [elsewhere] }),
        stackManifest('flux', { source: { flux: { kind: 'GitRepository', ...elsewhere } } }),
      ),
      alsoOfSecond.apply(autoStack('app', TRIVIAL)),
    ]);
    for (const namespace of [ofFirst, ofSecond, alsoOfSecond]) await namespace.reaches('app', 'Succeeded');
    for (const name of ['dependant', 'flux']) {
      expect(conditionOf(await ofSecond.reaches(name, 'ReferenceNotGranted')).message).toContain(
        `${ofFirst.name}/app is in a namespace that this release of Terrapulse does not serve`,
      );
    }
    // The second release does not serve its own namespace, but a Policy there holds for the namespaces that it does.
    await home.apply(policyManifest('all', { protect: ['terraform_data'] }));
    await until(async () => (await home.get('policies', 'all')).status.stacks === 4);
    const held = await ofSecond.cli(['run', 'app', '--replace', 'terraform_data.a', '--approve', '--yes']);
    expect(held).toMatchObject({
      code: 2,
      stdout: expect.stringContaining(`Policy ${home.name}/all: The plan replaces`),
    });
    await ofSecond.cli(['cancel', 'app']);
    await home.kubectl('delete', 'policy', 'all');
    const pod = await ofFirst.pausedRunner('busy');

    const [served, unserved] = await Promise.all([ofSecond.cli(['doctor']), home.cli(['doctor'])]);
    expect([served.code, served.stdout]).toEqual([0, expect.stringContaining(`The leader, ${home.name}/second-`)]);
    expect([unserved.code, unserved.stdout]).toEqual([
      1,
      expect.stringContaining(`No running release serves namespace ${home.name}`),
    ]);

    await kubectl('delete', 'namespace', alsoOfSecond.name, '--wait=false');
    await until(async () => (await home.kubectl('events')).includes('StateRescued'));

    const refusals = [
      [[], /several releases\. Say which with --system-namespace/],
      [['--system-namespace', ofFirst.name], /has no release/],
      [['--system-namespace', home.name, '--crds'], new RegExp(`other releases.*${SYSTEM}/terrapulse`)],
    ] as const;
    for (const [args, message] of refusals) {
      expect(await uninstall(...args)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    }

    // Uninstalling the second release, with Helm or with the CLI, must not wait for the first release's apply or remove
    // its finalizers.
    const kept = await finalizersIn(ofFirst);
    expect(kept).toContain('terrapulse.dev');
    const firstsVersion = async () => (await ofFirst.get('secrets', 'tfstate-default-app')).metadata.resourceVersion;
    const version = await firstsVersion();
    await helmSecond('uninstall', 'second', '--wait');
    expect(await finalizersIn(ofSecond)).not.toContain('terrapulse.dev');
    await installSecond();
    await until(async () => (await ofSecond.get('stacks', 'app')).metadata.finalizers?.length);
    const { code, stderr } = await uninstall('--system-namespace', home.name);
    expect(code, stderr).toBe(0);
    expect(await finalizersIn(ofSecond)).not.toContain('terrapulse.dev');
    expect([await finalizersIn(ofFirst), await firstsVersion()]).toEqual([kept, version]);

    await ofFirst.openGate(pod.metadata.name);
    await ofFirst.reaches('busy', 'Succeeded');
    expect(conditionOf(await home.get('stacks', 'app'))).toBeUndefined();
    const { spec } = await json('get', 'validatingadmissionpolicy', 'terrapulse-approvals');
    expect(spec.matchConstraints.namespaceSelector.matchExpressions[0].values).toEqual([ofFirst.name]);
  },
);
