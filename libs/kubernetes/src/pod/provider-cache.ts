import type { Draft, RunnerPoolSpec } from '@terrapulse/api';
import { cacheBytesOf, isReusable, type ProviderCacheSettings, type RunnerRequest } from '@terrapulse/platform';
import { quantityBytes } from '@terrapulse/text';
import type { PodSpec, VolumeClaim } from '../api/resources';
import { RUNNER_CONTAINER } from '../constants';
import { overlay } from './overlay';

const CACHE_VOLUME = 'provider-cache';
const CACHE_DIR = '/terrapulse/providers';
/**
 * The name of the PersistentVolumeClaim for a namespace's provider cache. Namespaces do not share a cache, because Runs
 * can write to it.
 */
const NAMESPACE_CLAIM = 'terrapulse-provider-cache';
/**
 * The claim requests this much more than the cache's size limit. The cache can briefly exceed its limit, because a new
 * provider is added before old ones are pruned.
 */
const SPARE_BYTES = quantityBytes('4Gi');
/** The default size limit of a cache on the node's disk, which has room for two versions of the AWS provider. */
const ON_NODE_SIZE = '3Gi';

/** The volume in which a runner caches providers and engines. */
export interface RunnerCache {
  volume: Record<string, unknown>;
  maxBytes: number;
  /** True if the volume is an `emptyDir`, whose content counts as the pod's ephemeral storage. */
  isOnNode: boolean;
  /** True for a preview's runner. A program that it put in a shared cache would later be run by a plan or an apply. */
  isReadOnly: boolean;
}

/**
 * Returns a runner's cache, whose volume is the first of these that applies:
 * 1. the RunnerPool's own cache volume;
 * 2. the namespace's claim, if the installation's `providerCache` is enabled;
 * 3. an `emptyDir`, if the runner can serve several Runs.
 */
export function cacheOf(request: RunnerRequest, settings: ProviderCacheSettings | undefined): RunnerCache | undefined {
  const ofNamespace = settings?.enabled ? { persistentVolumeClaim: { claimName: NAMESPACE_CLAIM } } : undefined;
  const ofRunner = isReusable(request) ? { emptyDir: {} } : undefined;
  const volume = request.pool?.providerCache?.volume ?? ofNamespace ?? ofRunner;
  if (!volume) return undefined;
  const isOnNode = 'emptyDir' in volume;
  const maxBytes = cacheBytesOf(request, isOnNode ? { maxSize: ON_NODE_SIZE } : settings);
  return { volume, isOnNode, maxBytes, isReadOnly: request.spec.isUntrusted === true && !isOnNode };
}

/** Whether the cache of a pool's runners is on a volume that other pods mount too. */
export function hasSharedCache(
  { providerCache }: RunnerPoolSpec,
  settings: ProviderCacheSettings | undefined,
): boolean {
  return providerCache?.volume ? !('emptyDir' in providerCache.volume) : settings?.enabled === true;
}

export function withProviderCache(spec: PodSpec, { volume, maxBytes, isReadOnly }: RunnerCache): PodSpec {
  const runner = {
    name: RUNNER_CONTAINER,
    env: [
      { name: 'TERRAPULSE_PROVIDER_CACHE_DIR', value: CACHE_DIR },
      { name: 'TERRAPULSE_ENGINE_CACHE_DIR', value: `${CACHE_DIR}/engines` },
      { name: 'TERRAPULSE_CACHE_BYTES', value: String(maxBytes) },
    ],
    volumeMounts: [{ name: CACHE_VOLUME, mountPath: CACHE_DIR, ...(isReadOnly && { readOnly: true }) }],
  };
  return overlay(spec, { containers: [runner], volumes: [{ ...volume, name: CACHE_VOLUME }] });
}

/** Returns the claim for the namespace's provider cache, or undefined if this runner does not use that cache. */
export function cacheClaimFor(
  { namespace, pool }: RunnerRequest,
  settings: ProviderCacheSettings | undefined,
): Draft<VolumeClaim> | undefined {
  if (!settings?.enabled || pool?.providerCache?.volume) return undefined;
  const gibibytes = Math.ceil((quantityBytes(settings.maxSize) + SPARE_BYTES) / quantityBytes('1Gi'));
  return {
    metadata: { namespace, name: NAMESPACE_CLAIM, labels: { 'app.kubernetes.io/managed-by': 'terrapulse' } },
    spec: {
      accessModes: [settings.accessMode],
      storageClassName: settings.storageClassName || undefined,
      resources: { requests: { storage: `${gibibytes}Gi` } },
    },
  };
}
