import { failure, keyOf, type Failure } from '@terrapulse/api';
import type { Store } from '@terrapulse/platform';
import { CONTROL_PLANE_LABELS, NETWORK_POLICIES, RUNNER_LABELS, type LabelSelector } from './pod-types';

export interface PolicyTarget {
  namespace: string;
  labels?: Record<string, string>;
}

export interface PathEnds {
  runner: PolicyTarget;
  controlPlane: PolicyTarget;
  port: number;
}

/** Adds to a `ConnectionBlocked` finding the NetworkPolicies that limit either end of the path. */
export async function nameNetworkPolicies(store: Store, finding: Failure, ends: PathEnds): Promise<Failure> {
  const { runner, controlPlane, port } = ends;
  const [egress, ingress] = await Promise.all([
    policiesLimiting(store, runner, 'Egress'),
    policiesLimiting(store, controlPlane, 'Ingress'),
  ]);
  const facts = [
    ...egress.map((policy) => `NetworkPolicy ${policy} limits this pod's egress.`),
    ...ingress.map((policy) => `NetworkPolicy ${policy} limits the control plane's ingress.`),
  ];
  if (facts.length === 0) {
    const hint = `No NetworkPolicy limits either end. Look for a firewall, a cluster-wide policy or a broken node network that drops TCP port ${port} to namespace ${controlPlane.namespace}.`;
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

/** The policies that select a pod for one direction, whatever their rules then allow. */
async function policiesLimiting(store: Store, pod: PolicyTarget, direction: 'Ingress' | 'Egress'): Promise<string[]> {
  const policies = await store.list(NETWORK_POLICIES, { namespace: pod.namespace });
  return policies
    .filter(({ spec }) => spec.policyTypes?.includes(direction) && selects(spec.podSelector ?? {}, pod.labels ?? {}))
    .map(({ metadata }) => keyOf(metadata));
}

export function selects(selector: LabelSelector, labels: Record<string, string>): boolean {
  const equal = Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels[key] === value);
  const expressions = (selector.matchExpressions ?? []).every(({ key, operator, values = [] }) => {
    const value = labels[key];
    if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
    return (value !== undefined && values.includes(value)) === (operator === 'In');
  });
  return equal && expressions;
}

/** A policy for each end that is already limited. One for an end that is open would close it to all else. */
export async function policiesToAllow(
  store: Store,
  namespace: string,
  controlPlane: PolicyTarget,
  port: number,
): Promise<object[]> {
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
    policiesLimiting(store, { namespace, labels: RUNNER_LABELS }, 'Egress'),
    policiesLimiting(store, { labels: CONTROL_PLANE_LABELS, ...controlPlane }, 'Ingress').catch(() => []),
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
