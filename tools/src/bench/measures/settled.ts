import { uptime } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import type { Pod } from '@terrapulse/kubernetes';
import { MIB } from '@terrapulse/text';
import { NODE_IP } from '../../cluster/configuration';
import { startMinio } from '../../programs/minio';
import { applySeed, cloneOf } from '../clones';
import { CONTROL_PLANES, SYSTEM, type ClusterTestbed } from '../testbeds/cluster';
import { databaseBytes, markRevision, restore, writesSince } from '../probes/etcd';
import { range, scaled, TICKS_PER_SECOND, until, verify, type Findings, type Settings } from '../figure';
import { sumMetric } from '../probes/metrics';
import { formatNumber } from '../report';
import { maxStatusBytes } from '../testbeds/testbed';

const PER_NAMESPACE = 100;
const NAMESPACE_PREFIX = 'settled';
const IDLE_SECONDS = 15;

interface Goal {
  stacks: number;
  storage: string;
  seconds: number;
  mib: number;
  before?: string;
  /** How many of each Stack's ended Runs are kept as Kubernetes objects. */
  runs: number;
}

interface Restart {
  seconds: number;
  peakMib: number;
  writes: number;
  storedMib: number;
}

export async function settled(testbed: ClusterTestbed, settings: Settings): Promise<Findings> {
  // The limit on stored bytes is raised. Near the default limit, the control plane would delete the old Runs and state
  // versions that this benchmark creates.
  await testbed.configure({ replicas: 1, limits: { storageBytes: '2Gi' } });
  const goal = { stacks: 10_000, storage: 'default storage', seconds: 90, mib: 400, before: 'does not come up' };
  return restartWith(testbed, settings, { ...goal, runs: settings.history });
}

export async function settledWithBucket(testbed: ClusterTestbed, settings: Settings): Promise<Findings> {
  const minio = await startMinio(NODE_IP);
  try {
    const env = Object.entries(minio.credentials).map(([name, value]) => ({ name, value }));
    await testbed.configure({
      replicas: 1,
      env,
      storage: { s3: { bucket: await minio.newBucket(), endpoint: minio.endpoint } },
    });
    return await restartWith(testbed, settings, {
      stacks: 25_000,
      storage: 'object storage',
      seconds: 180,
      mib: 700,
      runs: 1,
    });
  } finally {
    await minio.stop();
  }
}

/**
 * Fills the cluster with Stacks that are already applied and have nothing to do, and measures restarts of the control
 * plane. The Stacks are left in the cluster.
 */
async function restartWith(testbed: ClusterTestbed, settings: Settings, goal: Goal): Promise<Findings> {
  const { samples = 2, history } = settings;
  const namespaces = scaled(goal.stacks / PER_NAMESPACE, settings);
  const stacks = namespaces * PER_NAMESPACE;
  const seed = await applySeed(testbed);
  await testbed.stopControlPlane();
  console.error(`Cloning ${formatNumber(stacks)} Stacks…`);
  const made = await Promise.all(range(namespaces).map(() => testbed.newNamespace(NAMESPACE_PREFIX)));
  for (const namespace of made) {
    const counts = { runs: goal.runs, versions: history };
    const clones = range(PER_NAMESPACE).map((index) => cloneOf(seed, { namespace, name: `app${index}` }, counts));
    await restore((await Promise.all(clones)).flat());
  }
  await seed.inputs.stop();
  // The clones went straight into etcd, so wait until the API server has loaded them.
  for (const plural of ['secrets', 'runs', 'stacks'])
    await until(`the API server to have all ${plural}`, () =>
      testbed.kubectl('get', plural, '--namespace', made.at(-1) ?? '', '-o', 'name').catch(() => false),
    );
  const restarts: Restart[] = [];
  while (restarts.length < samples) restarts.push(await restart(testbed, stacks));
  const of = (field: keyof Restart): number[] => restarts.map((sample) => sample[field]);
  const name = `${formatNumber(stacks)} Stacks with a full history, ${goal.storage}`;
  const text = [
    `One Stack with an inline source was applied, and its objects cloned into etcd, with ${goal.runs} ended ${goal.runs === 1 ? 'Run' : 'Runs'} and ${history} state versions each.`,
    'What a control plane does not read as it starts was not cloned: ConfigMaps, and objects in a bucket.',
    `Each sample is a new control plane pod, kept until it has counted the ended Runs and then idled for ${IDLE_SECONDS} s.`,
    `The API server took ${formatNumber(sumMetric(await testbed.kubectl('get', '--raw', '/metrics'), 'process_resident_memory_bytes') / MIB)} MiB of memory.`,
    `etcd held ${formatNumber((await databaseBytes()) / MIB)} MiB, and the control plane put its use at ${formatNumber(of('storedMib')[0] ?? 0)} MiB.`,
  ];
  return {
    figures: [
      {
        name: `${name}: from start until all are reconciled`,
        unit: 's',
        before: goal.before,
        samples: of('seconds'),
        target: { type: 'at-most', limit: goal.seconds },
      },
      { name: 'Peak memory', unit: 'MiB', samples: of('peakMib'), target: { type: 'under', limit: goal.mib } },
      { name: 'Writes, from start through idling', unit: '', samples: of('writes'), target: { type: 'never' } },
    ],
    details: [{ title: name, text: text.join(' ') }],
  };
}

async function restart(testbed: ClusterTestbed, stacks: number): Promise<Restart> {
  const requestsBefore = await writeRequests(testbed);
  await testbed.kubectl('scale', '--namespace', SYSTEM, 'deployment/terrapulse', '--replicas=1');
  const pod = await until('its pod', async () =>
    (await testbed.pods(CONTROL_PLANES)).find(({ status }) => status?.podIP),
  );
  // A starting control plane queues every Stack before it reconciles any, and here it queues no Stack twice. So when
  // the number of reconciles reaches the number of Stacks, every Stack has been reconciled.
  const metrics = await waitForMetrics(
    testbed,
    pod,
    (text) => sumMetric(text, 'terrapulse_reconcile_duration_seconds_count', { controller: 'stack' }) >= stacks,
  );
  const reconciledAt = uptime();
  const startedAt = Number(await testbed.exec(pod.metadata, "cut -d ' ' -f 22 /proc/1/stat")) / TICKS_PER_SECOND;
  console.error(`Reconciled ${formatNumber(stacks)} Stacks in ${formatNumber(reconciledAt - startedAt)} s.`);
  verify(sumMetric(metrics, 'terrapulse_stacks', { ready: 'True' }) === stacks, `${stacks} Stacks are Ready`);
  verify(sumMetric(metrics, 'terrapulse_reconcile_errors_total') === 0, 'no pass failed');
  const counted = await waitForMetrics(
    testbed,
    pod,
    (text) => sumMetric(text, 'terrapulse_storage_bytes', { kind: 'runs' }) > 0,
  );
  const revision = await markRevision();
  await delay(IDLE_SECONDS * 1000);
  const [statuses, whileIdle] = [await testbed.statuses(pod.metadata), await writesSince(revision)];
  const requests = (await writeRequests(testbed)) - requestsBefore;
  verify(
    (await testbed.pods(CONTROL_PLANES))[0]?.status?.containerStatuses?.[0]?.restartCount === 0,
    'it did not restart',
  );
  await testbed.stopControlPlane();
  return {
    seconds: reconciledAt - startedAt,
    peakMib: maxStatusBytes('VmHWM', statuses) / MIB,
    writes: Math.max(whileIdle.filter(({ namespace }) => namespace.startsWith(NAMESPACE_PREFIX)).length, requests),
    storedMib: sumMetric(counted, 'terrapulse_storage_bytes') / MIB,
  };
}

function waitForMetrics(testbed: ClusterTestbed, pod: Pod, condition: (metrics: string) => boolean): Promise<string> {
  const since = performance.now();
  return until("the control plane's metrics", async () => {
    // Scrapes are spaced out, because the control plane goes through every Stack to answer one, which slows it down.
    // The delay adds at most 3% to the measured time.
    await delay((performance.now() - since) * 0.03);
    const metrics = await testbed.metricsOf(pod).catch(() => '');
    return metrics !== '' && condition(metrics) && metrics;
  });
}

/** Returns the API server's count of write requests. It includes rejected and no-op writes, which never reach etcd. */
async function writeRequests(testbed: ClusterTestbed): Promise<number> {
  const labels = { resource: 'stacks|runs|secrets', verb: 'POST|PUT|PATCH|APPLY|DELETE' };
  return sumMetric(await testbed.kubectl('get', '--raw', '/metrics'), 'apiserver_request_total', labels);
}
