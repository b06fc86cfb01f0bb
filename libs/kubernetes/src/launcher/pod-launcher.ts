import { isIPv6 } from 'node:net';
import { keyOf, RUN_LABEL, type Ref, type RunnerPoolSpec } from '@terrapulse/api';
import { Cache } from '@terrapulse/controller';
import {
  isStoreError,
  type GatewayEndpoint,
  type Identification,
  type Launcher,
  type ListedRunner,
  type Logger,
  type Owner,
  type Runner,
  type RunnerIdentity,
  type RunnerRequest,
  type RunnerState,
} from '@terrapulse/platform';
import { reviewToken } from '../api/auth';
import type { ApiClient } from '../api/client';
import { DISRUPTION_BUDGETS, EVENTS, PODS, SERVICES, VOLUME_CLAIMS, type KubeEvent, type Pod } from '../api/resources';
import {
  POOL_ANNOTATION,
  RUNNER_NAME_LABEL,
  RUNNER_SELECTOR,
  STOP_GRACE_SECONDS,
  TEMPLATE_ANNOTATION,
} from '../constants';
import { cacheClaimFor, hasSharedCache } from '../pod/provider-cache';
import type { RunnerDefaults } from '../pod/runner-defaults';
import { runnerPod, type Connection } from '../pod/runner-pod';
import { KubernetesStore } from '../store/kubernetes-store';
import { diagnose, hasExited, isStarting } from './diagnosis';
import { nameNetworkPolicies } from './network-policies';
import { isOpenShift } from './openshift';
import { explainRejection } from './rejection';

export interface PodLauncherOptions {
  client: ApiClient;
  /** The Service through which runners reach the gateway, which is the control plane's gRPC server. */
  service: Ref;
  /** The control plane's own pod, used to find the NetworkPolicies that select it. */
  self?: Ref;
  defaults: RunnerDefaults;
  logger: Logger;
}

/**
 * The Events of a starting pod are read only once the pod is this old. A healthy pod connects to the control plane
 * sooner than this, so its Events never need to be fetched.
 */
const EVENTS_AFTER_MS = 2000;

/** Runs each agent in a pod. The agent authenticates with a ServiceAccount token that is bound to that pod. */
export class PodLauncher implements Launcher {
  private readonly options: PodLauncherOptions;
  private readonly store: KubernetesStore;
  private readonly pods: Cache<Pod>;
  /**
   * The last state of each pod that was deleted by something other than Terrapulse. An entry is kept until `stop` is
   * called for that runner.
   */
  private readonly deleted = new Map<string, Pod>();
  private readonly stopped = new Set<string>();
  private gateway: Connection | undefined;
  private clusterAssignsUser = false;

  constructor(options: PodLauncherOptions) {
    this.options = options;
    this.store = new KubernetesStore(options.client);
    this.pods = new Cache({
      store: this.store,
      type: PODS,
      withLabel: RUNNER_SELECTOR,
      groupBy: (pod) => groupOf(ownerOf(pod)),
      onError: (err) => options.logger.warn({ err }, 'the watch of runner pods failed, and will be retried'),
    });
  }

  watch(onChange: (owner: Owner, runner: Ref) => void, signal: AbortSignal): Promise<void> {
    this.pods.onChange(({ object, deleted }) => {
      const [key, owner] = [keyOf(object.metadata), ownerOf(object)];
      if (!owner) return;
      if (deleted && !this.stopped.delete(key)) this.deleted.set(key, object);
      onChange(owner, object.metadata);
    });
    return this.pods.start(signal);
  }

  async advertise({ port, caPem }: GatewayEndpoint): Promise<void> {
    const { service } = this.options;
    const found = await this.store.get(SERVICES, service);
    if (!found) throw new Error(`Service ${keyOf(service)}, through which runners connect, does not exist`);
    const ips = (found.spec.clusterIPs ?? []).filter((ip) => ip !== 'None').map((ip) => (isIPv6(ip) ? `[${ip}]` : ip));
    // Give runners both the Service's IP, which needs no DNS, and the Service's DNS name, which stays valid if the IP
    // changes. The name omits the cluster domain, so that it resolves in any cluster.
    const hosts = [...ips, `${service.name}.${service.namespace}.svc`];
    this.clusterAssignsUser = await isOpenShift(this.options.client);
    this.gateway = { addresses: hosts.map((host) => `${host}:${port}`), caPem, port };
  }

  async start(request: RunnerRequest): Promise<RunnerIdentity> {
    if (!this.gateway) throw new Error('A runner was asked for before the gateway was advertised');
    const defaults = { ...this.options.defaults, clusterAssignsUser: this.clusterAssignsUser };
    try {
      await this.createCacheClaim(request);
      return identityOf(await this.store.create(PODS, runnerPod(request, defaults, this.gateway)));
    } catch (error) {
      const existing = isStoreError(error, 'AlreadyExists') && (await this.store.get(PODS, request));
      if (existing) return identityOf(existing);
      throw explainRejection(request, error);
    }
  }

  async inspect(ref: Ref, { ending = false } = {}): Promise<Runner | undefined> {
    const deleted = this.deleted.get(keyOf(ref));
    // A pod that was only just created may not be in the cache yet.
    const pod = deleted ?? this.pods.get(ref) ?? (await this.store.get(PODS, ref));
    if (!pod) return undefined;
    const slow =
      isStarting(pod) && Math.abs(Date.now() - Date.parse(pod.metadata.creationTimestamp)) >= EVENTS_AFTER_MS;
    const events = !deleted && (slow || ending || hasExited(pod)) ? await this.warningsAbout(pod) : [];
    const state = await this.withPolicies(pod, diagnose({ pod, events, deleted: deleted !== undefined }));
    return { ...identityOf(pod), state };
  }

  runnersOf(owner: Owner): ListedRunner[] {
    const deleted = [...this.deleted.values()].filter((pod) => groupOf(ownerOf(pod)) === groupOf(owner));
    return [...this.pods.group(groupOf(owner)), ...deleted]
      .filter(({ metadata }) => !this.stopped.has(keyOf(metadata)))
      .map(({ metadata: { namespace, name, annotations } }) => ({
        namespace,
        name,
        templateHash: annotations?.[TEMPLATE_ANNOTATION],
      }));
  }

  sharesCache(pool: RunnerPoolSpec): boolean {
    return hasSharedCache(pool, this.options.defaults.providerCache);
  }

  /**
   * Protects a runner from eviction with a PodDisruptionBudget. The pod owns the budget, so both are deleted together.
   */
  async shield({ namespace, name, uid }: RunnerIdentity): Promise<void> {
    if (!this.options.defaults.shieldApplies) return;
    const run = this.pods.get({ namespace, name })?.metadata.labels?.[RUN_LABEL];
    const matchLabels: Record<string, string> =
      run === undefined ? { [RUNNER_NAME_LABEL]: name } : { [RUN_LABEL]: run };
    const metadata = { namespace, name, ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name, uid }] };
    try {
      // For a pod with no controller, Kubernetes supports only an integer `minAvailable`. See
      // kubernetes.io/docs/tasks/run-application/configure-pdb.
      await this.store.create(DISRUPTION_BUDGETS, {
        metadata,
        spec: { minAvailable: 1, selector: { matchLabels } },
      });
    } catch (error) {
      if (!isStoreError(error, 'AlreadyExists')) throw error;
    }
  }

  async unshield({ namespace, name }: Ref): Promise<void> {
    if (this.options.defaults.shieldApplies) await this.store.delete(DISRUPTION_BUDGETS, { namespace, name });
  }

  async stop({ namespace, name }: Ref, { mayBeApplying = false } = {}): Promise<void> {
    const ref = { namespace, name };
    await this.store.delete(PODS, ref, mayBeApplying ? undefined : STOP_GRACE_SECONDS);
    this.deleted.delete(keyOf(ref));
    if (this.pods.get(ref)) this.stopped.add(keyOf(ref));
  }

  identify(token: string): Promise<Identification> {
    return reviewToken(this.options.client, token);
  }

  /** Creates the PersistentVolumeClaim for the namespace's provider cache, if the runner needs it and it is missing. */
  private async createCacheClaim(request: RunnerRequest): Promise<void> {
    const claim = cacheClaimFor(request, this.options.defaults.providerCache);
    if (!claim || (await this.store.get(VOLUME_CLAIMS, claim.metadata))) return;
    await this.store.create(VOLUME_CLAIMS, claim).catch((error: unknown) => {
      if (!isStoreError(error, 'AlreadyExists')) throw error;
    });
  }

  private async warningsAbout(pod: Pod): Promise<KubeEvent[]> {
    const { namespace, uid } = pod.metadata;
    const fieldSelector = `involvedObject.uid=${uid},type=Warning`;
    const events = await this.bestEffort(this.store.list(EVENTS, { namespace, fieldSelector }));
    return (events ?? []).sort((a, b) =>
      Number(BigInt(a.metadata.resourceVersion) - BigInt(b.metadata.resourceVersion)),
    );
  }

  private async withPolicies(pod: Pod, state: RunnerState): Promise<RunnerState> {
    const finding = 'cause' in state ? state.cause : state.problem;
    if (finding?.reason !== 'ConnectionBlocked' || !this.gateway) return state;
    const { self, service } = this.options;
    const controlPlane = (self && (await this.bestEffort(this.store.get(PODS, self)))?.metadata) ?? service;
    const ends = { runner: pod.metadata, controlPlane, port: this.gateway.port };
    const named = (await this.bestEffort(nameNetworkPolicies(this.store, finding, ends))) ?? finding;
    return 'cause' in state ? { ...state, cause: named } : { ...state, problem: named };
  }

  /**
   * Resolves to the result of `lookup`. If the lookup fails, logs the error and resolves to undefined, because missing
   * diagnostic detail must not block a Run.
   */
  private bestEffort<T>(lookup: Promise<T>): Promise<T | undefined> {
    return lookup.catch((err: unknown) => {
      this.options.logger.warn({ err }, 'could not gather evidence about a runner');
      return undefined;
    });
  }
}

function ownerOf({ metadata: { namespace, labels, annotations } }: Pod): Owner | undefined {
  const [run, pool] = [labels?.[RUN_LABEL], annotations?.[POOL_ANNOTATION]];
  if (run !== undefined) return { kind: 'Run', namespace, name: run };
  return pool === undefined ? undefined : { kind: 'RunnerPool', namespace, name: pool };
}

const groupOf = (owner: Owner | undefined): string => (owner ? `${owner.kind} ${keyOf(owner)}` : '');

function identityOf({ metadata: { namespace, name, uid } }: Pod): RunnerIdentity {
  return { namespace, name, uid };
}
