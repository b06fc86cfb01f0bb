import type { Query, QueryClient } from '@tanstack/react-query';
import type { Notice } from '@terrapulse/dashboard/views';
import { useSyncExternalStore } from 'react';
import { topicsOf, type ApiError } from './client';
import { followChanges, type StreamEvent } from './stream';

/** How long a page waits for an answer, or for the stream's next notice, before it says that none came. */
export const OVERDUE_MS = 5000;

/** Why the page may be out of date. */
export type Outage =
  { type: 'problem'; problem: Pick<ApiError, 'kind' | 'message'> } | { type: 'silent'; since: number };

let outage: Outage | undefined;
const listeners = new Set<() => void>();

function setOutage(next: Outage | undefined): void {
  if (JSON.stringify(next) === JSON.stringify(outage)) return;
  outage = next;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useOutage(): Outage | undefined {
  return useSyncExternalStore(subscribe, () => outage);
}

/**
 * Fetches a query again whenever the server says that it has changed, if the query has a `livePath` in its `meta`. The
 * other queries are fetched again only if the person's permissions change. A hidden tab catches up when it is shown.
 */
export function keepUpToDate(client: QueryClient): void {
  let silenceTimer: number | undefined;
  let missed: 'everything' | 'access' = 'everything';
  const expectNotice = (): void => {
    const since = Date.now();
    clearTimeout(silenceTimer);
    if (!document.hidden) silenceTimer = window.setTimeout(() => setOutage({ type: 'silent', since }), OVERDUE_MS);
  };
  const refreshAll = (changed: Notice['changed']): void => {
    if (document.hidden && changed === 'access') missed = changed;
    if (document.hidden || changed.length === 0) return;
    for (const query of client.getQueryCache().findAll({ type: 'active' })) void refresh(client, query, changed);
  };
  followChanges((event: StreamEvent) => {
    switch (event.type) {
      case 'notice': {
        const { changed, problem } = event.notice;
        const wasShutOut = outage?.type === 'problem' && outage.problem.kind === 'unauthorized';
        setOutage(problem && { type: 'problem', problem });
        expectNotice();
        refreshAll(wasShutOut ? 'access' : changed);
        return;
      }
      case 'failed': {
        const isNew = outage?.type !== 'problem' || outage.problem.kind !== event.problem.kind;
        clearTimeout(silenceTimer);
        setOutage({ type: 'problem', problem: event.problem });
        // The session has ended. Each query now fails, which takes its data off the page.
        if (isNew && event.problem.kind === 'unauthorized') refreshAll('access');
        return;
      }
      case 'silent':
        refreshAll('everything');
    }
  });
  document.addEventListener('visibilitychange', () => {
    expectNotice();
    if (document.hidden) return;
    refreshAll(missed);
    missed = 'everything';
  });
  expectNotice();
}

async function refresh(client: QueryClient, query: Query, changed: Notice['changed']): Promise<void> {
  const path = query.meta?.['livePath'];
  if (typeof path !== 'string' && changed !== 'access') return;
  const fetchOrJoin = (): Promise<void> =>
    client.refetchQueries({ queryKey: query.queryKey, exact: true, type: 'active' }, { cancelRefetch: false });
  // A request that is under way may have been answered before the change, and its response names its topics.
  if (query.state.fetchStatus === 'fetching') await fetchOrJoin();
  if (typeof changed === 'string' || topicsOf(String(path)).some((topic) => changed.includes(topic)))
    await fetchOrJoin();
}
