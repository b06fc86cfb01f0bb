import { chmodSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, type TestContext } from 'vitest';
import { installReleases, Origin } from '@terrapulse/tools';
import { installChart, json, kubectl, Namespace, nodeAddress, SYSTEM } from '../support/cluster';
import { Gitea } from '../support/gitea';
import { scratchDir } from '../support/machine';
import { IS_KIND } from '../support/node';
import { RANDOM_ARCHIVE, RANDOM_MODULE } from '../support/origin';
import { object } from '../support/pods';
import { autoStack, poolManifest } from '../support/stacks';
import { siteIn, Team } from '../support/team';

// These tests are skipped with kind, because the origin must listen on the node's address, and the volumes must be
// folders of the node.
describe.skipIf(IS_KIND)('with the mirror and the provider cache turned on', () => {
  let origin: Origin;

  beforeAll(async () => {
    origin = await Origin.start(await installReleases(), await nodeAddress());
    const { engines, mirror } = origin.values;
    const values = {
      engines,
      mirror: { ...mirror, enabled: true },
      providerCache: { enabled: true, storageClassName: 'cache', maxSize: '1Gi' },
      network: { caBundle: origin.ca },
    };
    await installChart(
      ...Object.entries(values).flatMap(([key, value]) => ['--set-json', `${key}=${JSON.stringify(value)}`]),
    );
    await kubectl('-n', SYSTEM, 'rollout', 'status', 'deployment/terrapulse-mirror');
  });
  afterAll(async () => {
    origin.stop();
    await installChart();
  });

  /** Returns a namespace, and the folder of a volume that only this namespace's cache can claim. */
  async function namespaceWithVolume(context: TestContext) {
    const namespace = await Namespace.create(context);
    const path = scratchDir();
    chmodSync(path, 0o777);
    const claimRef = { namespace: namespace.name, name: 'terrapulse-provider-cache' };
    const spec = { storageClassName: 'cache', accessModes: ['ReadWriteMany'], capacity: { storage: '5Gi' }, claimRef };
    await namespace.apply(object('PersistentVolume', namespace.name, { spec: { ...spec, hostPath: { path } } }));
    context.onTestFinished(async () => void (await kubectl('delete', 'pv', namespace.name, '--wait=false')));
    return { namespace, path };
  }

  it('runs three engine versions from one pool, and another namespace fills its own cache with the origin down', async (context) => {
    const [first, second] = [await namespaceWithVolume(context), await namespaceWithVolume(context)];
    const engines = { own: {}, old: { version: '~> 1.9.0' }, terraform: { name: 'terraform', version: '1.5.7' } };
    const pool = {
      ...object('RunnerPool', 'default', { spec: { minIdle: 3 } }),
      apiVersion: 'terrapulse.dev/v1alpha1',
    };
    await first.namespace.apply(pool);
    await first.namespace.poolShows({ idle: 3 });
    await first.namespace.apply(
      ...Object.entries(engines).map(([name, engine]) => autoStack(name, RANDOM_MODULE, { engine })),
    );
    for (const name of Object.keys(engines)) await first.namespace.reaches(name, 'Succeeded');
    const runs = (await first.namespace.get('runs')).items;
    expect(runs.map(({ status }: any) => `${status.engine.version} ${status.warnings ?? ''}`.trim()).sort()).toEqual([
      '1.11.5',
      '1.5.7',
      '1.9.1',
    ]);
    expect(origin.downloads.sort()).toEqual([
      RANDOM_ARCHIVE,
      'terraform_1.5.7_linux_amd64.zip',
      'tofu_1.9.1_linux_amd64.zip',
    ]);
    expect(readdirSync(second.path)).toEqual([]);

    origin.stop();
    await second.namespace.apply(autoStack('old', RANDOM_MODULE, { engine: engines.old }));
    await second.namespace.reaches('old', 'Succeeded');
    expect(readdirSync(join(second.path, 'engines'))).toEqual(['tofu_1.9.1_linux_amd64']);
    expect(readdirSync(join(second.path, 'v1/registry.opentofu.org/hashicorp'))).toEqual(['random']);

    const metrics = await kubectl(
      'get',
      '--raw',
      `/api/v1/namespaces/${SYSTEM}/services/terrapulse-mirror:8080/proxy/metrics`,
    );
    expect(metrics).toMatch(/^terrapulse_mirror_origin_downloads_total\{subject="engine",result="ok"\} 3$/m);
    const [pod] = (await json('-n', SYSTEM, 'get', 'pods', '-l', 'app.kubernetes.io/name=terrapulse-mirror')).items;
    expect(pod.spec.automountServiceAccountToken).toBe(false);
  });

  it('gives a preview a pod of its own, which reads the cache but cannot write to it', async (context) => {
    const { namespace, path } = await namespaceWithVolume(context);
    const gitea = await Gitea.start(await nodeAddress());
    context.onTestFinished(() => gitea.stop());
    const team = await Team.create(siteIn(namespace), gitea, { 'app/main.tf': RANDOM_MODULE });
    await namespace.apply(poolManifest({}));
    await team.bringUp(team.stack('app', { planAs: { pool: 'default' } }));
    const cached = readdirSync(path, { recursive: true }).sort();
    const mount = 'regex("/terrapulse/providers [^ ]+ (r[ow])", file("/proc/mounts"))[0]';
    const { number, head } = await team.open({
      'app/mount.tf': `output "cache" { value = ${mount} }`,
      'app/.opentofu-version': '~> 1.9.0',
    });
    await team.check(head, 'success');
    await team.comment(number, 'cache = "ro"');
    const [{ status }] = await team.previews();
    expect({ shared: status.runner.shared, engine: status.engine.version }).toEqual({
      engine: expect.stringMatching(/^1\.9\./),
    });
    expect(readdirSync(path, { recursive: true }).sort()).toEqual(cached);
  });

  it('goes on without the mirror while the mirror is down, and says so', async (context) => {
    const { namespace } = await namespaceWithVolume(context);
    await kubectl('-n', SYSTEM, 'scale', 'deployment/terrapulse-mirror', '--replicas=0');
    await kubectl('-n', SYSTEM, 'wait', '--for=delete', 'pods', '-l', 'app.kubernetes.io/name=terrapulse-mirror');
    await namespace.apply(autoStack('app', 'resource "terraform_data" "a" {}'));
    await namespace.reaches('app', 'Succeeded');
    expect((await namespace.cli(['why', 'app'])).stdout).toMatch(/The mirror at \S+ is not available/);
  });
});
