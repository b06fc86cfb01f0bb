import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundle } from '../bundle';
import { Cluster, STANDING_DIR, type TestCluster } from '../cluster/cluster';
import { kindCluster } from '../cluster/kind';
import { hostLimitation } from '../debian';
import { installTestEngines } from '../engines';
import { buildImages, image, PRODUCT_IMAGES } from '../images/builder';
import { installChromium, installFlux, installTestPrograms } from '../programs';
import { installPrometheus } from '../prometheus';
import { capture, foreground, npmBin } from '../shell';

const IMAGES = [...PRODUCT_IMAGES, image('test-tools', 'test/cluster/image')];
const kindName = process.env['TERRAPULSE_TEST_KIND_CLUSTER'];
const args = process.argv.slice(2);
const suite = args.includes('--chaos') ? 'chaos' : 'cluster';
const standing = process.env['TERRAPULSE_TEST_STANDING_CLUSTER'] === '1';

async function runSuite(cluster: TestCluster): Promise<number> {
  for (const { archive } of IMAGES) await cluster.load(archive);
  // The tests refuse to run without this, so they can never meet a kubeconfig that was not made for them.
  const env = { ...cluster.env, TERRAPULSE_TEST_KUBECONFIG: cluster.env['KUBECONFIG'] };
  const vitest = [npmBin('vitest'), 'run', '--project', suite, ...args.filter((arg) => arg !== '--chaos')];
  const code = await foreground(...cluster.within(vitest), { env });
  if (code === 0) return code;
  const logs = [
    'kubectl',
    'logs',
    '--namespace',
    'terrapulse-system',
    '--selector',
    'app.kubernetes.io/name=terrapulse',
    '--tail',
    '40',
  ];
  console.error(await capture(...cluster.within(logs), { env }).catch(() => 'The control plane has no log.'));
  return code;
}

async function onSomeCluster(dir: string): Promise<number> {
  if (kindName) return runSuite(await kindCluster(kindName, dir));
  if (standing) return runSuite(await Cluster.at(STANDING_DIR));
  const cluster = await Cluster.at(dir);
  try {
    await cluster.up();
    return await runSuite(cluster).finally(() => process.stderr.write(cluster.troubles()));
  } finally {
    await cluster.down();
  }
}

const limitation = kindName ? undefined : hostLimitation();
if (limitation) {
  console.log(
    `SKIPPED the ${suite} suite: ${limitation}. To run it on a kind cluster, set TERRAPULSE_TEST_KIND_CLUSTER to its name.`,
  );
} else {
  await Promise.all([installTestEngines(), installPrometheus(), bundle()]);
  await installTestPrograms();
  await installFlux();
  await installChromium();
  await buildImages(IMAGES);
  const dir = await mkdtemp(join(tmpdir(), 'terrapulse-cluster-'));
  process.exitCode = await onSomeCluster(dir).finally(() => rm(dir, { recursive: true, force: true }));
}
