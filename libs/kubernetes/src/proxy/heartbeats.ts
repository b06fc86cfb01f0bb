import { keyOf, POOL_LABEL, type Ref } from '@terrapulse/api';
import {
  heartbeatId,
  isStoreError,
  LEASES,
  type PublishedHeartbeats,
  type RunnerHeartbeat,
} from '@terrapulse/platform';
import type { ApiClient } from '../api/client';
import { PODS } from '../api/resources';
import { leaderLeaseIn, leaderPodOf } from '../leader-election';
import { pathOf } from '../store/collection';
import { KubernetesStore } from '../store/kubernetes-store';

const REFUSED_FOR_MS = 60_000;
const TIMEOUT_MS = 2000;

export interface HeartbeatOptions {
  systemNamespace: string;
  /** The namespace in which to look for the runners of pools. Unset means all. */
  namespace?: string;
  /** False if the client may not list pods. The idle runners of pools are then left out. */
  listsPoolRunners?: boolean;
}

/**
 * Returns a function that reads runners' heartbeats from the control plane's leader pod. The request goes through the
 * API server's pod proxy, with the client's identity. The function resolves to undefined if the heartbeats cannot be
 * read.
 */
export function heartbeatsFrom(
  client: ApiClient,
  { systemNamespace, namespace, listsPoolRunners = true }: HeartbeatOptions,
): (known: Ref[]) => Promise<RunnerHeartbeat[] | undefined> {
  const store = new KubernetesStore(client);
  let refusedUntil = 0;
  const ask = async (known: Ref[]): Promise<RunnerHeartbeat[] | undefined> => {
    const name = leaderPodOf(await store.get(LEASES, leaderLeaseIn(systemNamespace)));
    const leader = name === undefined ? undefined : await store.get(PODS, { namespace: systemNamespace, name });
    const port = leader?.spec.containers[0]?.ports?.find((candidate) => candidate.name === 'http')?.containerPort;
    if (name === undefined || port === undefined) return undefined;
    const path = `${pathOf(PODS, systemNamespace, name)}:${port}/proxy/heartbeats`;
    const [beats, free] = await Promise.all([
      client.json<PublishedHeartbeats>({
        method: 'GET',
        path,
        operation: 'read heartbeats',
        signal: AbortSignal.timeout(TIMEOUT_MS),
      }),
      listsPoolRunners
        ? store.list(PODS, { namespace, withLabel: POOL_LABEL, metadataOnly: true }).catch(() => [])
        : [],
    ]);
    const runners = new Map([...free.map(({ metadata }) => metadata), ...known].map((ref) => [keyOf(ref), ref]));
    return [...runners.values()].flatMap((ref) => {
      const beat = beats[heartbeatId(ref)];
      return beat ? { ...beat, runner: { namespace: ref.namespace, name: ref.name } } : [];
    });
  };
  return async (known) => {
    if (Date.now() < refusedUntil) return undefined;
    return ask(known).catch((error: unknown) => {
      // Back off after a refusal: the dashboard asks every 2 s, and each refusal adds a line to the audit log.
      if (isStoreError(error, 'Forbidden')) refusedUntil = Date.now() + REFUSED_FOR_MS;
      return undefined;
    });
  };
}
