import { loadavg } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { RUNS, runName, STACK_LABEL, STACKS } from '@terrapulse/api';
import { modify, withAnnotations } from '@terrapulse/platform';
import { MIB } from '@terrapulse/text';
import type { BrowserContext, Page } from 'playwright-core';
import { applySeed, cloneOf } from '../clones';
import { range, scaled, secondsSince, until, verify, type Findings, type Settings } from '../figure';
import { restore } from '../probes/etcd';
import { sumMetric } from '../probes/metrics';
import { formatNumber } from '../report';
import type { ClusterTestbed } from '../testbeds/cluster';
import { withSharedDashboard } from '../testbeds/dashboard';
import { maxStatusBytes } from '../testbeds/testbed';

const PER_NAMESPACE = 100;
const PAGES = 20;
/** A multiple of the time for which the dashboard reuses an access review, and of the time for its shared reads. */
const WINDOW_SECONDS = 60;
/**
 * The count begins this long after the pages have opened. Their first shared reads are repeated just over a minute later,
 * so a count that began at once could end before that, and would be too low.
 */
const LEAD_SECONDS = 30;
const READS = { verb: 'GET|LIST|WATCH', resource: 'stacks|runs|runnerpools|pullrequests|policies|configmaps|pods' };
const REVIEWS = { resource: 'selfsubjectaccessreviews' };

interface Load {
  reads: number;
  reviews: number;
}

export function dashboard(testbed: ClusterTestbed, settings: Settings): Promise<Findings> {
  return withSharedDashboard(testbed, async (shared) => {
    const { stacks, namespace } = await fill(testbed, settings);
    const pod = await shared.restart();
    const open = async (context: BrowserContext, [path, text]: readonly [string, string]): Promise<Page> => {
      const page = await context.newPage();
      await page.goto(shared.url + path);
      await page.getByText(text).first().waitFor();
      return page;
    };
    const list = ['/', `${stacks.toLocaleString('en')} Stacks`] as const;
    const views = [
      list,
      [`/stacks/${namespace}/app0`, 'Source and drift'],
      [`/runs/${namespace}/${runName('app0', 1)}?tab=log`, 'The engine has printed nothing yet'],
      ['/runners', 'No Run is waiting'],
      ['/history', 'These are the newest'],
    ] as const;
    const [first, visitor] = [await shared.signIn('first'), await shared.signIn('visitor')];
    await (await open(first, list)).close();
    const measure = (): Promise<Load> => loadWhileChanging(testbed, namespace);

    console.error('Counting requests…');
    const none = await measure();
    const pages: Page[] = [];
    for (const view of views) pages.push(await open(first, view));
    const few = await measure();
    for (const person of range(PAGES / views.length - 1)) {
      const context = await shared.signIn(`person-${person}`);
      for (const view of views) pages.push(await open(context, view));
    }
    const many = await measure();
    console.error(`With no, few and many pages: ${JSON.stringify([none, few, many])}`);
    for (const page of pages) verify((await page.getByRole('alert').count()) === 0, 'no page has lost its stream');

    const seconds: number[] = [];
    while (seconds.length < (settings.samples ?? 5)) {
      const page = await visitor.newPage();
      const startedAt = performance.now();
      await page.goto(shared.url, { waitUntil: 'commit' });
      await page.evaluate(firstFrameWith(list[1]));
      seconds.push(secondsSince(startedAt));
      await page.close();
    }
    const peakMib = maxStatusBytes('VmHWM', await testbed.statuses(pod.metadata)) / MIB;
    const row = (name: string, { reads, reviews }: Load): string[] => [name, String(reads), String(reviews)];
    const name = `${formatNumber(stacks)} Stacks and ${PAGES} open pages`;
    return {
      figures: [
        { name: `${name}: time to open one more`, unit: 's', samples: seconds, target: { type: 'at-most', limit: 2 } },
        {
          name: `Reads in ${WINDOW_SECONDS} s with ${PAGES} pages`,
          unit: '',
          baseline: { name: 'one page of each view', samples: [few.reads] },
          samples: [many.reads],
          target: { type: 'ratio-at-most', limit: 1.1 },
        },
        { name: "The dashboard's peak memory", unit: 'MiB', samples: [peakMib] },
      ],
      details: [
        {
          title: name,
          text: `The API server's requests in ${WINDOW_SECONDS} s, while one Stack changes every second. The kubelet's reads are included. The load average after the timing was ${formatNumber(loadavg()[0] ?? 0)}.`,
          table: [
            ['Open pages', 'Reads', 'Access reviews'],
            row('None', none),
            row(`${views.length}, of one person`, few),
            row(`${PAGES}, of ${PAGES / views.length} people`, many),
          ],
        },
      ],
    };
  });
}

/** Returns a script that resolves once the list has rows and `text`. Playwright's own waits look too seldom to time. */
function firstFrameWith(text: string): string {
  const isShown = `document.querySelector('[data-row]') && document.body.textContent.includes(${JSON.stringify(text)})`;
  return `new Promise(function look(resolve) { requestAnimationFrame(() => (${isShown} ? resolve() : look(resolve))); })`;
}

/**
 * Clones Stacks and their ended Runs into etcd, and marks one Run as applying. The control plane stays stopped, so that
 * its requests are not counted, and so the clones need no state.
 */
async function fill(testbed: ClusterTestbed, settings: Settings): Promise<{ stacks: number; namespace: string }> {
  const seed = await applySeed(testbed);
  await testbed.stopControlPlane();
  const objects = seed.objects.filter(({ kind }) => kind === STACKS.kind || kind === RUNS.kind);
  const namespaces = await Promise.all(range(scaled(100, settings)).map(() => testbed.newNamespace('team')));
  const stacks = namespaces.length * PER_NAMESPACE;
  console.error(`Cloning ${formatNumber(stacks)} Stacks…`);
  for (const namespace of namespaces) {
    const kept = { runs: settings.history, versions: 0 };
    const clones = range(PER_NAMESPACE).map((at) =>
      cloneOf({ ...seed, objects }, { namespace, name: `app${at}` }, kept),
    );
    await restore((await Promise.all(clones)).flat());
  }
  await seed.inputs.stop();
  const namespace = namespaces.at(-1) ?? '';
  for (const type of [RUNS, STACKS])
    await until(`the API server to have all ${type.plural}`, () =>
      testbed.kubectl('get', type.plural, '--namespace', namespace, '-o', 'name').catch(() => false),
    );
  const ref = { namespace, name: runName('app0', 1) };
  const run = await modify(testbed.store, RUNS, ref, (ended) => ({
    ...ended,
    metadata: { ...ended.metadata, labels: { [STACK_LABEL]: 'app0' } },
  }));
  verify(run?.status, 'a cloned Run has a status');
  const status = { ...run.status, phase: 'Applying', finishedAt: undefined } as const;
  await testbed.store.updateStatus(RUNS, { ...run, status });
  return { stacks, namespace };
}

/** Counts the API server's requests while the Stack that the pages show changes every second. */
async function loadWhileChanging(testbed: ClusterTestbed, namespace: string): Promise<Load> {
  const count = async (): Promise<Load> => {
    const metrics = await testbed.kubectl('get', '--raw', '/metrics');
    const [reads = 0, reviews = 0] = [READS, REVIEWS].map((one) => sumMetric(metrics, 'apiserver_request_total', one));
    return { reads, reviews };
  };
  let stack = await testbed.store.get(STACKS, { namespace, name: 'app0' });
  const changeFor = async (seconds: number): Promise<void> => {
    const startedAt = performance.now();
    for (const second of range(seconds)) {
      verify(stack, 'the Stack exists');
      stack = await testbed.store.update(STACKS, withAnnotations(stack, { changed: String(Date.now()) }));
      await delay(Math.max(0, startedAt + (second + 1) * 1000 - performance.now()));
    }
  };
  await changeFor(LEAD_SECONDS);
  const before = await count();
  await changeFor(WINDOW_SECONDS);
  const after = await count();
  return { reads: after.reads - before.reads, reviews: after.reviews - before.reviews };
}
