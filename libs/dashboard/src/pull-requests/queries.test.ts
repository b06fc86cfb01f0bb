import { StoreError } from '@terrapulse/platform';
import { expect, it, onTestFinished } from 'vitest';
import { WatchCache } from '../objects/watch-cache';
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
  const caller: any = { store };
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const cache = await WatchCache.open(store, [undefined], stopping.signal);
  const { watches } = cluster;

  expect(await previewsOfStack(caller, APP)).toEqual([]);
  expect(await previewsOfStack(caller, APP, cache)).toEqual([]);
  expect(await pullRequestsView(cache).catch(problemOf)).toMatchObject({ message: expect.stringContaining(message) });
  expect({ watchError: cache.watchError, watches: cluster.watches }).toEqual({ watchError: undefined, watches });

  cluster.refusal = undefined;
  expect(await previewsOfStack(caller, APP, cache)).toMatchObject([{ pullRequest: { label: 'acme/infra!7' } }]);
});
