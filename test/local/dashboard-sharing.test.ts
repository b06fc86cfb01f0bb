import { mkdirSync } from 'node:fs';
import { createServer } from 'node:http';
import {
  ENDED_LABEL,
  NOTIFIERS,
  POLICIES,
  PULL_REQUESTS,
  RUNNER_POOLS,
  RUNS,
  STACK_SETS,
  STACKS,
} from '@terrapulse/api';
import { Dashboard } from '@terrapulse/dashboard';
import { modify, StoreError, withLabels } from '@terrapulse/platform';
import { ApplyRecord } from '@terrapulse/state';
import { RunFiles } from '@terrapulse/storage';
import { expect, it, onTestFinished, vi } from 'vitest';
import { person, recorded } from '../support/dashboard-api';
import { listen } from '../support/listen';
import { Machine } from '../support/machine';
import { changes, preview, storePullRequest, storeRun, storeStack } from '../support/stored-previews';
import { until } from '../support/wait';

const LISTS = ['stacks', 'runners', 'review', 'pull-requests', 'history', 'policies', 'notifiers', 'stack-sets'];
const RUN = 'runs/default/app-1';
const STACK = 'stacks/default/app';
const FILES = [`${RUN}/plan`, `${RUN}/log`, `${RUN}/resources`, `${STACK}/history`];
const OBJECTS = [STACK, RUN, 'pull-requests/default/infra-7'];
const SOURCE = { git: { url: 'https://git.example.com/acme/infra.git' } };

/** Serves a dashboard whose namespace `default` has something for every view, and whose namespace `team` has a Stack. */
async function serve() {
  const machine = new Machine();
  mkdirSync(machine.dataDir);
  const { store } = machine;
  const metadata = { namespace: 'default', name: 'one' };
  const plan = { id: 'plan-1', changes: changes({ create: 1 }) };
  const job = { kind: 'Apply', assignedAt: '2026-01-01T00:00:00Z' };
  const resources = { total: 2, applied: 0, items: [] };
  const run = await storeRun(store, 'app-1', { phase: 'Applying', plan, job, resources, runner: { name: 'busy' } });
  await storeStack(store, 'app', {}, { lastRun: { name: 'app-1' } });
  await storeRun(store, 'web-1', { phase: 'AwaitingApproval', plan });
  await storeStack(store, 'web', {}, { lastRun: { name: 'web-1' } });
  await storePullRequest(store, 7, { stacks: [preview('app')] });
  await store.create(RUNNER_POOLS, { metadata, spec: {} });
  await store.create(POLICIES, { metadata, spec: { protect: ['*'] } });
  await store.create(NOTIFIERS, { metadata, spec: { format: 'Slack', secretRef: { name: 'hook' } } });
  await store.create(STACK_SETS, { metadata, spec: { source: SOURCE } });
  const entry = { id: 'old', action: 'apply', by: 'ann', startedAt: '2025-01-01T00:00:00Z', outcome: 'Succeeded' };
  await new ApplyRecord(store, undefined).add({ namespace: 'default', name: 'app' }, [entry]);
  await store.create(STACKS, { metadata: { namespace: 'team', name: 'own' }, spec: { source: SOURCE } });

  const requests: string[] = [];
  const counted = recorded(store, requests);
  const failWatch = new Map<string, (error: unknown) => void>();
  const watch: any = (type, options) => (failWatch.set(type.plural, options.onError), counted.watch(type, options));
  const heartbeats: any = async () => {
    requests.push('heartbeats');
    return [{ runner: { namespace: 'default', name: 'free' }, connected: true, silentMs: 0 }];
  };
  const callers = new Map<string, any>();
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const protect = (app) => app.use((c, next) => (c.set('caller', callers.get(c.req.header('user'))), next()));
  const dashboard = new Dashboard({
    installation: { description: 'here', storageWarning: () => undefined },
    authentication: { kind: 'token', protect },
    watched: { store: { watch }, scopes: [undefined], heartbeats },
    pageDir: machine.dir,
    signal: stopping.signal,
  });
  const address = await listen(createServer(dashboard.handle));

  function as(...grants: string[]) {
    const user = String(callers.size);
    const who = person(user, counted, ...grants);
    callers.set(user, who.caller);
    const get = (path: string) => fetch(`http://${address}/api/${path}`, { headers: { user } });
    const stream = async () => {
      const seen = { text: '', hasEnded: false };
      const { body } = await get('changes');
      void (async () => {
        for await (const chunk of body as any) seen.text += Buffer.from(chunk).toString();
        seen.hasEnded = true;
      })().catch(() => undefined);
      await until(() => seen.text.includes('"everything"'));
      return seen;
    };
    return { ...who, get, stream, text: async (path: string) => (await get(path)).text() };
  }
  return { store, run, requests, failWatch, as };
}

it("keeps another namespace out of every view, even when the server holds it for someone else's page", async () => {
  const { as } = await serve();
  const [admin, member] = [as('*'), as('team')];
  for (const path of LISTS) {
    expect(await admin.text(path), path).toContain('default');
    const response = await member.get(path);
    expect([path, response.status, await response.text()]).toEqual([path, 200, expect.not.stringContaining('default')]);
  }
  expect(await member.text('stacks')).toContain('"own"');
  expect(JSON.parse(await admin.text('review')).groups).toHaveLength(1);
  for (const path of [...OBJECTS, ...FILES, `${STACK}/outputs`])
    expect([path, (await admin.get(path)).status, (await member.get(path)).status]).toEqual([path, 200, 403]);
  expect(await member.text('stacks/default/nothing')).toBe(await member.text(STACK));
});

it('checks each kind by itself, and honours a role that names one object', async () => {
  const { as } = await serve();
  const [admin, noFiles, oneRun] = [
    as('*'),
    as('default:stacks', 'default:runs'),
    as('default:runs:app-1', 'default:stacks:app'),
  ];
  for (const path of [...FILES, 'review', 'history']) await admin.get(path);
  for (const path of FILES) expect([path, (await noFiles.get(path)).status]).toEqual([path, 403]);
  expect(await admin.text('review')).toContain('of_web');
  expect(await noFiles.text('review')).not.toContain('of_web');
  expect(JSON.parse(await noFiles.text('history')).rows).toEqual([]);
  expect(JSON.parse(await noFiles.text('runners')).pools).toEqual([]);
  expect(await admin.text(STACK)).toContain('infra-7');
  expect(JSON.parse(await noFiles.text(STACK))).not.toHaveProperty('previews');
  expect([(await oneRun.get(RUN)).status, (await oneRun.get('runs/default/web-1')).status]).toEqual([200, 403]);
});

it("streams only a person's own changes and errors, tells of a lost role, and ends with the session", async () => {
  const { store, failWatch, as } = await serve();
  const [admin, member] = [as('*'), as('team')];
  for (const path of LISTS) await member.get(path);
  const { cursor } = JSON.parse(await member.text('stacks'));
  const [all, own] = [await admin.stream(), await member.stream()];

  await store.delete(STACKS, { namespace: 'default', name: 'web' });
  await store.delete(RUNS, { namespace: 'default', name: 'web-1' });
  await store.delete(PULL_REQUESTS, { namespace: 'default', name: 'infra-7' });
  await until(() => ['stacks/default/web', 'runs-of/default/web', 'infra-7'].every((one) => all.text.includes(one)));
  expect(JSON.parse(await member.text(`stacks?cursor=${cursor}`))).toMatchObject({ cursor, put: [], gone: [] });
  failWatch.get('stacks')!(new StoreError('Unavailable', 'Cannot watch stacks in namespace default'));
  await store.create(STACKS, { metadata: { namespace: 'team', name: 'new' }, spec: { source: SOURCE } });
  await until(() => all.text.includes('Cannot watch stacks in namespace default'));
  await until(() => own.text.includes('stacks/team/new') && own.text.includes('cannot watch stacks'));
  expect(own.text).not.toContain('default');

  member.grants.clear();
  await until(() => own.text.includes('"access"'));
  expect(JSON.parse(await member.text(`stacks?cursor=${cursor}`))).toMatchObject({ isFullList: true, put: [] });
  member.session.abort();
  await until(() => own.hasEnded);
  expect(all.hasEnded).toBe(false);
});

it('makes the same requests for 20 people with every view open as for one', async () => {
  async function requestsFor(people: number) {
    const { requests, as } = await serve();
    // Time stands still for the reads that the server repeats, so that only the pages' own requests are counted.
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] });
    try {
      const readers = Array.from({ length: people }, () => as('*'));
      for (const path of [...LISTS, ...OBJECTS, ...FILES])
        for (const { status } of await Promise.all(readers.map(({ get }) => get(path)))) expect(status).toBe(200);
    } finally {
      vi.useRealTimers();
    }
    return requests.map((request) => request.replace(/-[0-9a-f]{6}-/, '-')).sort();
  }
  const one = await requestsFor(1);
  expect(one).toEqual(expect.arrayContaining(['watch stacks', 'heartbeats', 'get configmaps terrapulse-app-1-log-0']));
  expect(one.filter((request) => /^(list (?!runs)|get (?!configmaps))/.test(request))).toEqual([]);
  expect(await requestsFor(20)).toEqual(one);
});

it('announces new lines of a running log, and serves them from where the page left off', async () => {
  const { store, run, as } = await serve();
  const admin = as('*');
  const stream = await admin.stream();
  const first = await admin.get(`${RUN}/log`);
  const offset = Number(first.headers.get('next-offset'));
  const topic = `log/${run.metadata.uid}`;
  expect(first.headers.get('topics')!.split(',')).toContain(topic);
  await new RunFiles(store).readable.log(run).append(offset, Buffer.from('more\n'));
  await until(() => stream.text.includes(topic));
  expect(await admin.text(`${RUN}/log?offset=${offset}`)).toBe('more\n');
});

it("follows a Stack's Run after it has ended and left the cache, until it is pruned", async () => {
  const { store, run, as } = await serve();
  const admin = as('*');
  const phases = async () => JSON.parse(await admin.text(STACK)).runs.map(({ phase }) => phase);
  const topics = (await admin.get(STACK)).headers.get('topics')!.split(',');
  const stream = await admin.stream();
  const afterNotice = async (change: () => Promise<unknown>) => {
    stream.text = '';
    await change();
    await until(() => topics.some((topic) => stream.text.includes(`"${topic}"`)));
    return phases();
  };
  const end = () => store.updateStatus(RUNS, { ...run, status: { ...run.status!, phase: 'Succeeded' } });
  const mark = () => modify(store, RUNS, run.metadata, (one) => withLabels(one, { [ENDED_LABEL]: one.metadata.uid }));
  expect(await afterNotice(end)).toEqual(['Succeeded']);
  expect(await afterNotice(mark)).toEqual(['Succeeded']);
  expect(await afterNotice(() => store.delete(RUNS, run.metadata))).toEqual([]);
});
