import { uptime } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { keyOf, MIB } from '@terrapulse/api';
import { CONTROL_PLANE_SELECTOR, leaderLeaseIn, type Pod } from '@terrapulse/kubernetes';
import { applySeed, cloneOf, type Seed } from './clones';
import { SYSTEM, type ClusterSite } from './cluster-site';
import { mark, restore, writesSince } from './etcd';
import {
  range,
  scaled,
  sum,
  TICKS_PER_SECOND,
  until,
  verify,
  type Figure,
  type Findings,
  type Settings,
} from './figure';
import { scrape, total } from './metrics';
import { digits } from './report';
import { largest } from './site';

const NAMESPACES = { baseline: 10, full: 100 };
const STEM = 'settled';
const IDLE_SECONDS = 15;
const CONTROL_PLANES = { namespace: SYSTEM, withLabel: CONTROL_PLANE_SELECTOR };

interface Restart {
  seconds: number;
  steadyMib: number;
  peakMib: number;
  runsStarted: number;
  writes: number;
  renewals: number;
}

/** The two sizes cannot alternate, because one cluster holds the first and then the second. It leaves that cluster full. */
export async function settled(site: ClusterSite, settings: Settings): Promise<Findings> {
  const { samples = 3, history } = settings;
  const perNamespace = scaled(100, settings);
  const seed = await applySeed(site);
  const growTo = async (namespaces: number, from: number): Promise<Restart[]> => {
    await stop(site);
    console.error(`Cloning ${digits((namespaces - from) * perNamespace)} Stacks…`);
    await populate(site, seed, { namespaces: namespaces - from, perNamespace, history });
    const restarts: Restart[] = [];
    const size = { stacks: namespaces * perNamespace, history };
    // The API server is still taking the clones in during this one.
    const warmUp = await restart(site, { ...size, idle: false });
    verify(warmUp.writes === 0, 'the control plane takes the clones as they are');
    while (restarts.length < samples) restarts.push(await restart(site, { ...size, idle: true }));
    return restarts;
  };
  const few = await growTo(NAMESPACES.baseline, 0);
  const many = await growTo(NAMESPACES.full, NAMESPACES.baseline);
  const figure = (name: string, field: keyof Restart, unit: Figure['unit'], target?: Figure['target']): Figure => ({
    ...{ name: `${digits(NAMESPACES.full * perNamespace)} settled Stacks: ${name}`, unit, target },
    baseline: { name: digits(NAMESPACES.baseline * perNamespace), samples: few.map((sample) => sample[field]) },
    samples: many.map((sample) => sample[field]),
  });
  const text = [
    `One Stack with an inline source was applied, and its objects cloned into ${NAMESPACES.full} namespaces, with ${history} ended ${history === 1 ? 'Run' : 'Runs'} each.`,
    `Each sample is a new control plane pod, left idle for ${IDLE_SECONDS} s once it has reconciled every Stack and Run.`,
    `The leader's Lease is the exception to "no writes": it was written ${sum(many.map(({ renewals }) => renewals))} times in all.`,
  ];
  return {
    figures: [
      figure('resident memory when idle', 'steadyMib', 'MiB', { type: 'at-most', limit: 400 }),
      figure('resident memory at its peak', 'peakMib', 'MiB', { type: 'at-most', limit: 400 }),
      figure('growth of that peak', 'peakMib', 'MiB', { type: 'ratio-at-most', limit: 12 }),
      figure('from start until all are reconciled', 'seconds', 's', { type: 'ratio-at-most', limit: 12 }),
      figure('Runs started by a restart', 'runsStarted', '', { type: 'never' }),
      figure('writes, from start through idling', 'writes', '', { type: 'never' }),
    ],
    details: [{ title: 'Settled Stacks', text: text.join(' ') }],
  };
}

async function populate(
  site: ClusterSite,
  seed: Seed,
  { namespaces, perNamespace, history }: { namespaces: number; perNamespace: number; history: number },
): Promise<void> {
  for (const namespace of await Promise.all(range(namespaces).map(() => site.newNamespace(STEM)))) {
    const clones = range(perNamespace).map((index) => cloneOf(site, seed, { namespace, name: `app${index}` }, history));
    await restore((await Promise.all(clones)).flat());
  }
}

async function stop(site: ClusterSite): Promise<void> {
  await site.kubectl('scale', '--namespace', SYSTEM, 'deployment/terrapulse', '--replicas=0');
  await until('the control plane to stop', async () => (await site.pods(CONTROL_PLANES)).length === 0);
}

async function restart(
  site: ClusterSite,
  { stacks, history, idle }: { stacks: number; history: number; idle: boolean },
): Promise<Restart> {
  const requestsBefore = await writeRequests(site);
  const revision = await mark();
  await site.kubectl('scale', '--namespace', SYSTEM, 'deployment/terrapulse', '--replicas=1');
  const pod = await until('its pod', async () => (await site.pods(CONTROL_PLANES)).find(({ status }) => status?.podIP));
  const since = performance.now();
  const metrics = await until('every Stack to be reconciled', async () => {
    // A scrape visits every Stack, so frequent ones would slow what they measure. This adds at most 3% to the time.
    await delay((performance.now() - since) * 0.03);
    return ifReconciled(pod, stacks, stacks * history);
  });
  const reconciledAt = uptime();
  verify(total(metrics, 'terrapulse_stacks', { ready: 'True' }) === stacks, `${stacks} Stacks are Ready`);
  verify(total(metrics, 'terrapulse_reconcile_errors_total') === 0, 'no pass failed');
  if (idle) await delay(IDLE_SECONDS * 1000);
  const startedAt = Number(await site.exec(pod.metadata, "cut -d ' ' -f 22 /proc/1/stat")) / TICKS_PER_SECOND;
  const statuses = await site.statuses(pod.metadata);
  const stored = await writesSince(revision);
  const requests = (await writeRequests(site)) - requestsBefore;
  await stop(site);
  console.error(`Reconciled ${digits(stacks)} Stacks in ${digits(reconciledAt - startedAt)} s.`);
  const ours = stored.filter(({ namespace }) => namespace.startsWith(STEM));
  return {
    seconds: reconciledAt - startedAt,
    steadyMib: largest('VmRSS', statuses) / MIB,
    peakMib: largest('VmHWM', statuses) / MIB,
    runsStarted: new Set(ours.filter(({ resource }) => resource === 'runs').map(keyOf)).size,
    writes: Math.max(ours.length, requests),
    renewals: stored.filter((write) => write.resource === 'leases' && keyOf(write) === keyOf(leaderLeaseIn(SYSTEM)))
      .length,
  };
}

/** Each queue holds every key before it starts, and takes them in order, so that many passes have met them all. */
async function ifReconciled({ status }: Pod, stacks: number, runs: number): Promise<string | false> {
  const metrics = await scrape(`${status?.podIP ?? ''}:8080`).catch(() => '');
  if (!metrics) return false;
  const passes = (controller: string): number =>
    total(metrics, 'terrapulse_reconcile_duration_seconds_count', { controller });
  return passes('stack') >= stacks && passes('run') >= runs && metrics;
}

/** A write that is refused, or changes nothing, never reaches etcd. The API server still counts it. */
async function writeRequests(site: ClusterSite): Promise<number> {
  const labels = { resource: 'stacks|runs|secrets', verb: 'POST|PUT|PATCH|APPLY|DELETE' };
  return total(await site.kubectl('get', '--raw', '/metrics'), 'apiserver_request_total', labels);
}
