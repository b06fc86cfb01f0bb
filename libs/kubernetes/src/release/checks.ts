import { GROUP, keyOf, STACKS } from '@terrapulse/api';
import { isStoreError, LEASES, type Lease } from '@terrapulse/platform';
import { messageOf } from '@terrapulse/text';
import { isServiceAccountAllowed } from '../api/auth';
import type { ApiClient } from '../api/client';
import { PODS, type ContainerStatus, type Pod } from '../api/resources';
import { CONTROL_PLANE_SELECTOR } from '../constants';
import { policiesToAllow } from '../launcher/network-policies';
import { leaderLeaseIn, leaderPodOf } from '../leader-election';
import { listAll } from '../store/collection';
import { KubernetesStore } from '../store/kubernetes-store';
import { describeReleases, releaseOf } from './discovery';
import { crdOf } from './deletion-checks';
import { OUR_TYPES } from './deletion-checks';

export interface Check {
  /** `unknown` means that the user lacks the permission to make the check. */
  result: 'ok' | 'failed' | 'unknown';
  text: string;
}

export interface InstallationReport {
  checks: Check[];
  /** Returns the NetworkPolicies that would let the namespace's runners reach the control plane. */
  neededPolicies(): Promise<object[]>;
}

/**
 * The permissions that the control plane needs in a Stack's namespace, as group, resource and verbs. A test compares
 * this list with the chart.
 */
export const NEEDED_PERMISSIONS: [string, string, string[]][] = [
  [GROUP, 'stacks', ['get', 'list', 'watch', 'create', 'update', 'delete']],
  [GROUP, 'runs', ['get', 'list', 'watch', 'create', 'update', 'delete']],
  [GROUP, 'runnerpools', ['list', 'watch']],
  [GROUP, 'stacksets', ['list', 'watch']],
  [GROUP, 'policies', ['list', 'watch']],
  [GROUP, 'notifiers', ['list', 'watch']],
  [GROUP, 'pullrequests', ['get', 'list', 'watch', 'create', 'delete']],
  [GROUP, 'stacks/status', ['update']],
  [GROUP, 'runs/status', ['update']],
  [GROUP, 'runnerpools/status', ['update']],
  [GROUP, 'pullrequests/status', ['update']],
  [GROUP, 'stacksets/status', ['update']],
  [GROUP, 'policies/status', ['update']],
  [GROUP, 'notifiers/status', ['update']],
  ['', 'pods', ['get', 'list', 'watch', 'create', 'delete']],
  ['', 'secrets', ['get', 'list', 'watch', 'create', 'update', 'delete']],
  ['', 'configmaps', ['get', 'list', 'watch', 'create', 'update', 'delete']],
  ['coordination.k8s.io', 'leases', ['get', 'create', 'update']],
  ['policy', 'poddisruptionbudgets', ['create', 'delete']],
  ['', 'namespaces', ['get']],
  ['apiextensions.k8s.io', 'customresourcedefinitions', ['get']],
  ...['gitrepositories', 'ocirepositories', 'buckets'].map((resource): [string, string, string[]] => [
    'source.toolkit.fluxcd.io',
    resource,
    ['get', 'list', 'watch'],
  ]),
  ['', 'events', ['list', 'create']],
  ['networking.k8s.io', 'networkpolicies', ['list']],
  ['authentication.k8s.io', 'tokenreviews', ['create']],
];

/** Checks the CRDs, the control plane and its permissions, as far as the caller's own permissions allow. */
export async function checkInstallation(client: ApiClient, namespace: string): Promise<InstallationReport> {
  const store = new KubernetesStore(client);
  let pod: Pod | undefined;
  const crds = await check('the CRDs', async () => {
    await Promise.all(OUR_TYPES.map((type) => store.list(type, { namespace })));
    return { result: 'ok', text: "The API server serves Stacks and Terrapulse's other kinds." };
  });
  const leader = await check('the control plane', async () => {
    const { objects } = await listAll(client, PODS, { withLabel: CONTROL_PLANE_SELECTOR });
    const live = objects.filter(({ metadata }) => !metadata.deletionTimestamp);
    const serving = live.filter((found) => releaseOf(found).namespaces?.includes(namespace) ?? true);
    const releaseProblem = checkServedByOneRelease(live, serving, namespace);
    if (releaseProblem) return releaseProblem;
    pod = serving[0];
    return checkLeader(serving, pod && (await store.get(LEASES, leaderLeaseIn(pod.metadata.namespace))));
  });
  const found = pod;
  const permissions = found && (await check('its permissions', () => checkPermissions(client, found, namespace)));
  const port = found?.spec.containers[0]?.ports?.find(({ name }) => name === 'grpc')?.containerPort;
  return {
    checks: [crds, leader, ...(permissions ? [permissions] : [])],
    // If the caller cannot see the control plane's pod, assume the chart's default namespace and port.
    neededPolicies: () =>
      policiesToAllow(store, namespace, found?.metadata ?? { namespace: 'terrapulse-system' }, port ?? 9090),
  };
}

async function check(what: string, look: () => Promise<Check>): Promise<Check> {
  try {
    return await look();
  } catch (error) {
    if (isStoreError(error, 'Forbidden'))
      return { result: 'unknown', text: `You may not check ${what}. ${error.message}` };
    return { result: 'failed', text: messageOf(error) };
  }
}

/**
 * Each namespace should be served by exactly one Helm release of Terrapulse. Returns a failed check if several releases
 * serve this namespace, or if releases are running but none of them serves it.
 */
function checkServedByOneRelease(all: Pod[], serving: Pod[], namespace: string): Check | undefined {
  const releases = serving.map(releaseOf);
  if (new Set(releases.map(keyOf)).size > 1) {
    return {
      result: 'failed',
      text: `More than one release serves namespace ${namespace}: ${describeReleases(releases)}. Give each a watchNamespaces list that shares nothing with another's.`,
    };
  }
  if (serving.length > 0 || all.length === 0) return undefined;
  return {
    result: 'failed',
    text: `No running release serves namespace ${namespace}. Add it to the watchNamespaces of one of these, or scale up the one that has it: ${describeReleases(all.map(releaseOf))}.`,
  };
}

function checkLeader(pods: Pod[], lease: Lease | undefined): Check {
  if (pods.length === 0)
    return { result: 'failed', text: 'No control plane pod exists. Install the chart, or scale its Deployment up.' };
  const statusOf = (pod: Pod | undefined): ContainerStatus | undefined => pod?.status?.containerStatuses?.[0];
  const leader = pods.find(({ metadata }) => metadata.name === leaderPodOf(lease));
  const standbys = pods.filter((pod) => pod !== leader && statusOf(pod)?.ready).length;
  if (leader && statusOf(leader)?.ready) {
    return { result: 'ok', text: `The leader, ${keyOf(leader.metadata)}, is ready, with ${standbys} on standby.` };
  }
  const container = statusOf(leader ?? pods[0]);
  const why = container?.lastState?.terminated?.message ?? container?.state?.waiting?.message ?? 'Read their logs.';
  return {
    result: 'failed',
    text: `None of ${pods.map(({ metadata }) => keyOf(metadata)).join(', ')} is leading and ready. ${why}`,
  };
}

/**
 * Returns the object name to use when checking a permission on `resource`. Only CRDs need a name, because the control
 * plane's role allows reading only the CRDs that it lists by name.
 */
const nameFor = (resource: string): string | undefined =>
  resource === 'customresourcedefinitions' ? crdOf(STACKS) : undefined;

async function checkPermissions(client: ApiClient, pod: Pod, namespace: string): Promise<Check> {
  const { metadata, spec } = pod;
  const account = { namespace: metadata.namespace, name: spec.serviceAccountName ?? 'default' };
  const asked = NEEDED_PERMISSIONS.flatMap(([group, resource, verbs]) =>
    verbs.map(async (verb) =>
      (await isServiceAccountAllowed(client, account, { namespace, group, resource, verb, name: nameFor(resource) }))
        ? []
        : [`${verb} ${resource}`],
    ),
  );
  const missing = (await Promise.all(asked)).flat();
  if (missing.length === 0)
    return { result: 'ok', text: `It has every permission that it needs in namespace ${namespace}.` };
  const upgrade = `helm upgrade ${releaseOf(pod).name} CHART -n ${metadata.namespace} --reuse-values --force-conflicts`;
  return {
    result: 'failed',
    text: `ServiceAccount ${keyOf(account)} may not ${missing.join(', ')}. Restore its ClusterRole with \`${upgrade}\`. With Helm 3, leave out --force-conflicts.`,
  };
}
