import { failure, keyOf, type Failure } from '@terrapulse/api';
import type { Store } from '@terrapulse/platform';
import { NETWORK_POLICIES, type LabelSelector } from './pod-types';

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
    hint: `Allow ${fixes.join(' and ')}, TCP port ${port}, for pods labelled app.kubernetes.io/name=terrapulse-runner.`,
  });
}

/** The policies that select a pod for one direction, whatever their rules then allow. */
export async function policiesLimiting(
  store: Store,
  pod: PolicyTarget,
  direction: 'Ingress' | 'Egress',
): Promise<string[]> {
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
