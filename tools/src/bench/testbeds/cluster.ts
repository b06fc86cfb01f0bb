import type { Draft, Ref, Resource } from '@terrapulse/api';
import {
  accessFromKubeconfig,
  ApiClient,
  CONTROL_PLANE_SELECTOR,
  KubernetesStore,
  PODS,
  RUNNER_LABELS,
  type Pod,
  type PodSpec,
} from '@terrapulse/kubernetes';
import { NAMESPACES, type Scope } from '@terrapulse/platform';
import { MIB } from '@terrapulse/text';
import { image } from '../../images/builder';
import { capture } from '../../shell';
import { sum, until } from '../figure';
import { scrape } from '../probes/metrics';
import { maxStatusBytes, type Testbed } from './testbed';
import { Watches } from './watches';

export const BENCH_IMAGE = image('bench', 'tools/src/bench/image');
export const SYSTEM = 'terrapulse-system';
export const CONTROL_PLANES = { namespace: SYSTEM, withLabel: CONTROL_PLANE_SELECTOR };
const AGENT_DIR = '/opt/terrapulse';
const SHELL_POD = { namespace: 'default', name: 'by-hand' };
const SERVICE_ACCOUNTS = { apiVersion: 'v1', kind: 'ServiceAccount', plural: 'serviceaccounts' };
const RUNNER_PODS = `app.kubernetes.io/name=${RUNNER_LABELS['app.kubernetes.io/name']}`;

/**
 * Terrapulse installed from the chart on the benchmark cluster. This class works only inside that cluster's network
 * namespace.
 */
export class ClusterTestbed implements Testbed {
  readonly name = 'cluster';
  readonly node = `${AGENT_DIR}/lib/ld.so --library-path ${AGENT_DIR}/lib ${AGENT_DIR}/bin/node`;
  readonly client: ApiClient;
  readonly store: KubernetesStore;
  readonly watches: Watches;
  private readonly kubeconfig: string;
  private namespaces = 0;

  constructor(kubeconfig: string) {
    this.kubeconfig = kubeconfig;
    this.client = new ApiClient(accessFromKubeconfig([kubeconfig], {}));
    this.store = new KubernetesStore(this.client);
    this.watches = new Watches(this.store);
  }

  async install(): Promise<void> {
    await this.configure();
    await this.store.create(PODS, { metadata: SHELL_POD, spec: plainPod(['sleep', 'infinity']) });
    await until(
      'the pod for baselines',
      async () => (await this.store.get(PODS, SHELL_POD))?.status?.phase === 'Running',
    );
  }

  /**
   * Installs or upgrades the chart with `values`. The default is one replica, so that it is clear which process is
   * measured.
   */
  async configure(values: object = { replicas: 1 }): Promise<void> {
    const runner = { image: { repository: BENCH_IMAGE.tag.replace(/:[^:]*$/, '') } };
    const release = ['terrapulse', 'apps/control-plane/chart', '--kubeconfig', this.kubeconfig, '--namespace', SYSTEM];
    const flags = ['--create-namespace', '--reset-values', '--force-conflicts', '--values', '-'];
    await capture('helm', ['upgrade', '--install', ...release, ...flags], {
      input: JSON.stringify({ runner, ...values }),
    });
    await this.waitForRollout('terrapulse');
    await until(
      'a leader',
      async () => {
        const pods = await this.pods(CONTROL_PLANES);
        const scrapes = await Promise.all(pods.map((pod) => this.metricsOf(pod).catch(() => '')));
        return (
          pods.every(({ metadata }) => !metadata.deletionTimestamp) &&
          scrapes.some((text) => /^terrapulse_leader 1/m.test(text))
        );
      },
      250,
    );
  }

  async stopControlPlane(): Promise<void> {
    await this.kubectl('scale', '--namespace', SYSTEM, 'deployment/terrapulse', '--replicas=0');
    await until('the control plane to stop', async () => (await this.pods(CONTROL_PLANES)).length === 0);
  }

  async waitForRollout(deployment: string): Promise<void> {
    await this.kubectl('rollout', 'status', '--namespace', SYSTEM, `deployment/${deployment}`);
  }

  metricsOf({ status }: Pod): Promise<string> {
    return scrape(`${status?.podIP ?? ''}:8080`);
  }

  /**
   * Runs `work` on new control plane pods with the chart's default values, and reports those pods' restarts and peak
   * memory.
   */
  async withDefaultChart<T>(work: () => Promise<T>): Promise<{ result: T; restarts: number; peakMib: number }> {
    await this.configure({ podAnnotations: { measure: String(Date.now()) } });
    try {
      const result = await work();
      const pods = await this.pods(CONTROL_PLANES);
      const statuses = await Promise.all(pods.map(({ metadata }) => this.statuses(metadata)));
      const restarts = sum(pods.map(({ status }) => status?.containerStatuses?.[0]?.restartCount ?? 0));
      return { result, restarts, peakMib: maxStatusBytes('VmHWM', statuses.join('\n')) / MIB };
    } finally {
      await this.configure();
    }
  }

  kubectl(...args: string[]): Promise<string> {
    return capture('kubectl', ['--kubeconfig', this.kubeconfig, ...args]);
  }

  exec({ namespace, name }: Ref, script: string): Promise<string> {
    return this.kubectl('exec', '--namespace', namespace, name, '--', 'sh', '-c', script);
  }

  shell(script: string): Promise<string> {
    return this.exec(SHELL_POD, script);
  }

  async newNamespace(prefix: string): Promise<string> {
    const name = `${prefix}-${++this.namespaces}`;
    const draft: Draft<Resource> = { metadata: { namespace: '', name } };
    await this.store.create(NAMESPACES, draft);
    await until(`namespace ${name}`, () => this.store.get(SERVICE_ACCOUNTS, { namespace: name, name: 'default' }));
    return name;
  }

  pods(scope: Scope): Promise<Pod[]> {
    return this.store.list(PODS, scope);
  }

  async runners(namespace: string): Promise<{ starting: boolean }[]> {
    const pods = await this.pods({ namespace, withLabel: RUNNER_PODS });
    return pods.map(({ status }) => ({ starting: !status?.containerStatuses?.every(({ started }) => started) }));
  }

  async agentMemory(namespace: string): Promise<number[]> {
    const pods = await this.pods({ namespace, withLabel: RUNNER_PODS });
    return Promise.all(pods.map(async ({ metadata }) => maxStatusBytes('VmRSS', await this.statuses(metadata))));
  }

  /** Resolves to the /proc/PID/status files of all processes in a pod, concatenated. */
  statuses(pod: Ref): Promise<string> {
    return this.exec(pod, 'cat /proc/[0-9]*/status 2>/dev/null; true');
  }
}

/**
 * Returns a minimal pod in which to run the engine without Terrapulse, as a baseline. The pod has the same image and
 * the same kind of working volume as a runner.
 */
export function plainPod(command: string[]): PodSpec {
  const home = '/home/runner';
  return {
    restartPolicy: 'Never',
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    containers: [
      {
        name: 'main',
        image: BENCH_IMAGE.tag,
        command,
        workingDir: home,
        resources: { requests: { cpu: '100m', memory: '256Mi' } },
        volumeMounts: [{ name: 'home', mountPath: home }],
      },
    ],
    volumes: [{ name: 'home', emptyDir: {} }],
  };
}
