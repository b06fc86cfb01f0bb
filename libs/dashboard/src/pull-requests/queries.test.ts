import { StoreError } from '@terrapulse/platform';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Permissions } from '../objects/permissions';
import { Reader } from '../objects/reader';
import { SharedCache } from '../objects/shared-cache';
import { problemOf } from '../problem';
import { previewsOfStack, pullRequestsView } from './queries';

const APP = { namespace: 'default', name: 'app' };
const REQUEST = {
  metadata: { namespace: 'network', name: 'infra-7', uid: 'a', resourceVersion: '1', creationTimestamp: '' },
  spec: { forge: 'GitLab', repository: 'acme/infra', number: 7 },
  status: { stacks: [{ ...APP, state: 'Planned' }] },
};

it.each([
  ['UnknownKind', 'no PullRequest CRD'],
  ['Forbidden', 'refused'],
] as const)('works while PullRequests are %s, and shows them once the cluster is upgraded', async (code, message) => {
  const cluster = { refusal: new StoreError(code, 'refused') as Error | undefined, watches: 0 };
  const store: any = {
    list: () => Promise.reject(new StoreError(code, 'refused')),
    watch: async ({ kind }, { signal, onEvent, onError }) => {
      cluster.watches++;
      const ended = new Promise((resolve) => signal.addEventListener('abort', () => resolve(cluster.watches--)));
      if (kind === 'PullRequest' && cluster.refusal) onError(cluster.refusal);
      else onEvent({ type: 'snapshot', objects: kind === 'PullRequest' ? [REQUEST] : [] });
      await ended;
    },
  };
  const caller: any = { store, may: async () => true };
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const cache = new SharedCache({ store, scopes: [undefined], heartbeats: async () => undefined }, stopping.signal);
  const reader = new Reader(cache, caller, new Permissions(caller));
  await cache.fill();
  const { watches } = cluster;

  expect(await previewsOfStack(reader, APP)).toEqual([]);
  expect(await pullRequestsView(reader).catch(problemOf)).toMatchObject({ message: expect.stringContaining(message) });
  const watchError = await reader.watchProblem();
  expect({ watchError, watches: cluster.watches }).toEqual({ watchError: undefined, watches });

  cluster.refusal = undefined;
  vi.setSystemTime(Date.now() + 60_000);
  expect(await previewsOfStack(reader, APP)).toMatchObject([{ pullRequest: { label: 'acme/infra!7' } }]);
});
