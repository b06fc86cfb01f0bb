import { GROUP, POOL_LABEL, timestamp, type Ref, type ResourceType } from '@terrapulse/api';
import { pause } from '@terrapulse/controller';
import {
  CONFIG_MAPS,
  isStoreError,
  LEASES,
  modify,
  retryOnConflict,
  SECRETS,
  withAnnotations,
  type Uninstallable,
  type Store,
} from '@terrapulse/platform';
import type { ApiClient } from '../api/client';
import { DEPLOYMENTS, DISRUPTION_BUDGETS, PODS, SERVICES, type Deployment } from '../api/resources';
import { CONTROL_PLANE_SELECTOR, STOP_GRACE_SECONDS } from '../constants';
import { leaderLeaseIn } from '../leader-election';
import { pathOf } from '../store/collection';
import { KubernetesStore } from '../store/kubernetes-store';
import { CRD_NAMES, crdOf, CRDS, deletionChecksOf } from './deletion-checks';

/**
 * The Lease that an uninstaller keeps updating while it waits for applies to end. While the updates continue, the
 * control plane starts no new apply. The control plane ignores the Lease once the updates stop, so an interrupted
 * uninstall blocks applies only briefly.
 */
const uninstallLeaseIn = (namespace: string): Ref => ({ namespace, name: 'terrapulse-uninstall' });
const LEASE_TTL_MS = 10_000;
const LEASE_POLL_MS = 1000;

const rbac = (kind: string): ResourceType => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind,
  plural: `${kind.toLowerCase()}s`,
});
const monitoring = (kind: string): ResourceType => ({ ...rbac(kind), apiVersion: 'monitoring.coreos.com/v1' });
const ADMISSION_POLICY: ResourceType[] = [
  { kind: 'ValidatingAdmissionPolicyBinding', plural: 'validatingadmissionpolicybindings' },
  { kind: 'ValidatingAdmissionPolicy', plural: 'validatingadmissionpolicies' },
].map((type) => ({ ...type, apiVersion: 'admissionregistration.k8s.io/v1' }));
const INGRESSES: ResourceType = { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', plural: 'ingresses' };
const SERVICE_ACCOUNTS: ResourceType = { apiVersion: 'v1', kind: 'ServiceAccount', plural: 'serviceaccounts' };

/** Polls the uninstall Lease, and reports through `onChange` whether an uninstall is waiting for applies to end. */
export async function watchUninstall(
  store: Store,
  namespace: string,
  onChange: (waiting: boolean) => void,
  signal: AbortSignal,
): Promise<void> {
  let seen = { version: '', at: 0 };
  while (!signal.aborted) {
    // A read error is safe to ignore. If the control plane misses the Lease and starts another apply, the uninstaller
    // waits for that apply too.
    const version = (await store.get(LEASES, uninstallLeaseIn(namespace)).catch(() => undefined))?.metadata
      .resourceVersion;
    if (version !== undefined && version !== seen.version) seen = { version, at: Date.now() };
    onChange(version !== undefined && Date.now() - seen.at < LEASE_TTL_MS);
    await pause(LEASE_POLL_MS, signal);
  }
}

/** A Helm release of the chart, with the operations that an uninstall needs. Its Deployment may already be deleted. */
export class Release implements Uninstallable {
  readonly store: KubernetesStore;
  readonly deletionChecks: Uninstallable['deletionChecks'];
  readonly systemNamespace: string;
  private readonly client: ApiClient;
  private readonly name: string;

  constructor(client: ApiClient, { namespace, name }: Ref) {
    this.store = new KubernetesStore(client);
    this.deletionChecks = deletionChecksOf(this.store);
    this.systemNamespace = namespace;
    this.client = client;
    this.name = name;
  }

  async pauseApplies(): Promise<void> {
    const ref = uninstallLeaseIn(this.systemNamespace);
    const annotations = { [`${GROUP}/waiting-at`]: timestamp(Date.now()) };
    const renewed = await modify(this.store, LEASES, ref, (lease) => withAnnotations(lease, annotations));
    if (!renewed) await this.store.create(LEASES, { metadata: { ...ref, annotations } });
  }

  resumeApplies(): Promise<void> {
    return this.store.delete(LEASES, uninstallLeaseIn(this.systemNamespace));
  }

  async isRunning(): Promise<boolean> {
    const pods = await this.store.list(PODS, { namespace: this.systemNamespace, withLabel: CONTROL_PLANE_SELECTOR });
    return pods.some(({ status }) => status?.phase !== 'Failed' && status?.phase !== 'Succeeded');
  }

  async stop(): Promise<() => Promise<void>> {
    const replicas = await this.scale(0);
    return async () => {
      await this.scale(replicas);
    };
  }

  async stopRunner(runner: Ref): Promise<void> {
    await this.store.delete(PODS, runner, STOP_GRACE_SECONDS);
  }

  async stopPoolRunners(): Promise<void> {
    const pods = await this.store.list(PODS, { withLabel: POOL_LABEL, metadataOnly: true });
    for (const { metadata } of pods) await this.stopRunner(metadata);
  }

  /**
   * Deletes the chart's objects and Helm's record of the release. Three things are kept: the Stacks' states, the CA
   * that runners use to verify the control plane, and the copies of state that were saved when namespaces were deleted.
   */
  async remove({ crds }: { crds: boolean }): Promise<void> {
    const { store, ref, systemNamespace: namespace } = this;
    const namespaced = [DEPLOYMENTS, SERVICES, DISRUPTION_BUDGETS, rbac('RoleBinding'), rbac('Role'), SERVICE_ACCOUNTS];
    const [dashboard, mirror] = [`${ref.name}-dashboard`, `${ref.name}-mirror`];
    for (const type of namespaced) await store.delete(type, ref);
    for (const type of [...namespaced, INGRESSES]) await store.delete(type, { namespace, name: dashboard });
    for (const type of [DEPLOYMENTS, SERVICES]) await store.delete(type, { namespace, name: mirror });
    for (const type of [rbac('RoleBinding'), rbac('Role')])
      await store.delete(type, { namespace, name: `${ref.name}-artifacts` });
    for (const name of [`${ref.name}-config`, `${dashboard}-config`, `${dashboard}-sessions`])
      await store.delete(SECRETS, { namespace, name });
    await store.delete(CONFIG_MAPS, { namespace, name: dashboard });
    await store.delete(LEASES, leaderLeaseIn(namespace));
    for (const type of [rbac('ClusterRoleBinding'), rbac('ClusterRole')])
      for (const name of [ref.name, dashboard]) await store.delete(type, { namespace: '', name });
    for (const role of ['viewer', 'editor', 'approver'])
      await store.delete(rbac('ClusterRole'), { namespace: '', name: `${ref.name}-${role}` });
    for (const type of ADMISSION_POLICY) await store.delete(type, { namespace: '', name: `${ref.name}-approvals` });
    for (const type of [monitoring('ServiceMonitor'), monitoring('PrometheusRule')])
      if (await this.hasCrd(type)) for (const name of [ref.name, mirror]) await store.delete(type, { namespace, name });
    const records = await store.list(SECRETS, {
      namespace,
      withLabel: `owner=helm,name=${ref.name}`,
      metadataOnly: true,
    });
    for (const { metadata } of records) await store.delete(SECRETS, metadata);
    if (crds) for (const name of CRD_NAMES) await store.delete(CRDS, { namespace: '', name });
  }

  async hasCrd(type: ResourceType): Promise<boolean> {
    return (await this.store.get(CRDS, { namespace: '', name: crdOf(type) })) !== undefined;
  }

  private get ref(): Ref {
    return { namespace: this.systemNamespace, name: this.name };
  }

  /**
   * Scales the control plane's Deployment, and returns its previous replica count. The `scale` subresource is used so
   * that the uninstall hook needs no permission to change the pod template.
   */
  private scale(replicas: number): Promise<number> {
    const request = {
      path: `${pathOf(DEPLOYMENTS, this.systemNamespace, this.name)}/scale`,
      operation: 'scale the control plane',
    };
    return retryOnConflict(async () => {
      try {
        const scale = await this.client.json<Pick<Deployment, 'spec'>>({ ...request, method: 'GET' });
        await this.client.json({ ...request, method: 'PUT', body: { ...scale, spec: { replicas } } });
        return scale.spec.replicas ?? 0;
      } catch (error) {
        if (isStoreError(error, 'NotFound', 'NamespaceGone')) return 0;
        throw error;
      }
    });
  }
}
