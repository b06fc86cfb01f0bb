import { keyOf, selects } from '@terrapulse/api';
import { failure, type Failure } from '@terrapulse/failures';
import type { Store } from '@terrapulse/platform';
import { NETWORK_POLICIES, type PolicyRule } from '../api/resources';
import { CONTROL_PLANE_LABELS, RUNNER_LABELS } from '../constants';

export interface PolicyTarget {
  namespace: string;
  labels?: Record<string, string>;
}

export interface PathEnds {
  runner: PolicyTarget;
  controlPlane: PolicyTarget;
  port: number;
}

/**
 * Takes a `ConnectionBlocked` failure, which means that a runner cannot reach the control plane. Returns a copy whose
 * message also names the NetworkPolicies that may be to blame.
 */
export async function nameNetworkPolicies(store: Store, finding: Failure, ends: PathEnds): Promise<Failure> {
  const { runner, controlPlane, port } = ends;
  const [egress, ingress] = await Promise.all([
    policiesBlocking(store, ends, 'Egress'),
    policiesBlocking(store, ends, 'Ingress'),
  ]);
  const facts = [
    ...egress.map((policy) => `NetworkPolicy ${policy} limits this pod's egress.`),
    ...ingress.map((policy) => `NetworkPolicy ${policy} limits the control plane's ingress.`),
  ];
  if (facts.length === 0) {
    const hint = `No NetworkPolicy blocks this path. If a control plane was running at the time, look for a firewall, a cluster-wide policy or a broken node network that drops TCP port ${port} to namespace ${controlPlane.namespace}.`;
    return failure(finding.reason, { ...finding, hint });
  }
  const fixes = [
    ...(egress.length > 0 ? [`egress to namespace ${controlPlane.namespace}`] : []),
    ...(ingress.length > 0 ? [`ingress from namespace ${runner.namespace}`] : []),
  ];
  return failure(finding.reason, {
    ...finding,
    message: [finding.message, ...facts].join(' '),
    evidence: [...finding.evidence, ...facts],
    hint: `Allow ${fixes.join(' and ')}, port ${port}; \`terrapulse doctor -n ${runner.namespace}\` prints the policy.`,
  });
}

/**
 * Returns the names of the policies that restrict the runner (for Egress) or the control plane (for Ingress). Returns
 * an empty list if any of those policies clearly allows the connection.
 */
async function policiesBlocking(store: Store, ends: PathEnds, direction: 'Ingress' | 'Egress'): Promise<string[]> {
  const [pod, peer] = direction === 'Egress' ? [ends.runner, ends.controlPlane] : [ends.controlPlane, ends.runner];
  const policies = (await store.list(NETWORK_POLICIES, { namespace: pod.namespace })).filter(
    ({ spec }) => spec.policyTypes?.includes(direction) && selects(spec.podSelector ?? {}, pod.labels ?? {}),
  );
  const rules = policies.flatMap(({ spec }) => (direction === 'Egress' ? spec.egress : spec.ingress) ?? []);
  return rules.some((rule) => allows(rule, pod.namespace, peer, ends.port))
    ? []
    : policies.map(({ metadata }) => keyOf(metadata));
}

/**
 * Whether a rule clearly allows the connection. This function does not evaluate IP blocks, or any namespace label
 * except the namespace's name. A rule that relies on those counts as not allowing the connection.
 */
function allows({ ports = [], to, from }: PolicyRule, namespace: string, peer: PolicyTarget, port: number): boolean {
  const peers = to ?? from ?? [];
  const portFits = ports.some(({ protocol = 'TCP', port: first = port, endPort = first }) => {
    return protocol === 'TCP' && (first === 'grpc' || (Number(first) <= port && port <= Number(endPort)));
  });
  const peerFits = peers.some(({ ipBlock, namespaceSelector, podSelector = {} }) => {
    const named = { 'kubernetes.io/metadata.name': peer.namespace };
    const inNamespace = namespaceSelector ? selects(namespaceSelector, named) : namespace === peer.namespace;
    return !ipBlock && inNamespace && selects(podSelector, peer.labels ?? {});
  });
  return (ports.length === 0 || portFits) && (peers.length === 0 || peerFits);
}

/**
 * Returns the NetworkPolicies that would let runners reach the control plane. The runners' egress and the control
 * plane's ingress each get a policy only if another policy already restricts them. Adding the first policy to an
 * unrestricted pod would block all its other traffic in that direction.
 */
export async function policiesToAllow(
  store: Store,
  namespace: string,
  controlPlane: PolicyTarget,
  port: number,
): Promise<object[]> {
  const ends = {
    runner: { namespace, labels: RUNNER_LABELS },
    controlPlane: { labels: CONTROL_PLANE_LABELS, ...controlPlane },
    port,
  };
  const ports = [{ protocol: 'TCP', port }];
  const peer = (inNamespace: string, matchLabels: object): object[] => [
    {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': inNamespace } },
      podSelector: { matchLabels },
    },
  ];
  const policy = (metadata: object, matchLabels: object, rules: object): object => {
    return {
      apiVersion: NETWORK_POLICIES.apiVersion,
      kind: NETWORK_POLICIES.kind,
      metadata,
      spec: { podSelector: { matchLabels }, ...rules },
    };
  };
  const [egress, ingress] = await Promise.all([
    policiesBlocking(store, ends, 'Egress'),
    policiesBlocking(store, ends, 'Ingress').catch(() => []),
  ]);
  const out = { policyTypes: ['Egress'], egress: [{ to: peer(controlPlane.namespace, CONTROL_PLANE_LABELS), ports }] };
  const into = { policyTypes: ['Ingress'], ingress: [{ from: peer(namespace, RUNNER_LABELS), ports }] };
  return [
    ...(egress.length > 0 ? [policy({ namespace, name: 'terrapulse-runners' }, RUNNER_LABELS, out)] : []),
    ...(ingress.length > 0
      ? [
          policy(
            { namespace: controlPlane.namespace, name: `terrapulse-runners-${namespace}` },
            CONTROL_PLANE_LABELS,
            into,
          ),
        ]
      : []),
  ];
}
