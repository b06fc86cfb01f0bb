import { randomBytes } from 'node:crypto';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { accessFromKubeconfig, ApiClient, KubernetesStore, leaderLeaseIn, leaderPodOf } from '@terrapulse/kubernetes';
import { LEASES } from '@terrapulse/platform';
import { layoutOf, openStates, readLock } from '@terrapulse/state';
import { capture, VERSION } from '@terrapulse/tools';
import { expect, type TestContext } from 'vitest';
import { launch, launchCli } from './cli';
import { Fix } from './fix';
import { nameOf, withReason } from './stacks';
import { until } from './wait';

const kubeconfig = process.env['TERRAPULSE_TEST_KUBECONFIG'];
if (!kubeconfig) throw new Error('Run the cluster suite with `npm run test:cluster`, which makes a cluster for it.');

export const KUBECONFIG = kubeconfig;
export const env = { ...process.env, KUBECONFIG };
export const SYSTEM = 'terrapulse-system';
export const imageOf = (name: string) => `localhost/terrapulse/${name}:${VERSION}`;

export const access = () => accessFromKubeconfig([KUBECONFIG], {});
export const client = new ApiClient(access());
export const store = new KubernetesStore(client);

export const kubectl = (...args: string[]) => capture('kubectl', args, { env });
export const json = async (...args: string[]) => JSON.parse(await kubectl(...args, '-o', 'json'));

/**
 * Calls the API server directly. Polling and per-test setup use this, because starting kubectl costs a hundred times as
 * much.
 */
const api = (method: 'GET' | 'POST' | 'DELETE', path: string, rest: object = {}): Promise<any> =>
  client.json({ method, path, operation: `${method} ${path}`, ...rest });

async function textAt(path: string): Promise<string> {
  let text = '';
  for await (const line of client.lines({ method: 'GET', path, operation: `GET ${path}` })) text += `${line}\n`;
  return text;
}

/** Returns the node's IP address. A pod can reach a test's server if that server listens on this address. */
export const nodeAddress = async (): Promise<string> =>
  (await api('GET', '/api/v1/nodes')).items[0].status.addresses[0].address;

/**
 * Runs a command in the node's network namespace. Normally the tests already run in that namespace. With kind, the
 * command is run in the node's container.
 */
export function onNode(program: string, args: string[], input?: string) {
  const kind = process.env['TERRAPULSE_TEST_KIND_CLUSTER'];
  return kind
    ? capture('docker', ['exec', '-i', `${kind}-control-plane`, program, ...args], { input })
    : capture(program, args, { input });
}

const SYSTEM_PODS = `/api/v1/namespaces/${SYSTEM}/pods`;
export const controlPlanes = async (): Promise<any[]> =>
  (await api('GET', SYSTEM_PODS, { query: { labelSelector: 'app.kubernetes.io/name=terrapulse' } })).items;
export const helm = (...args: string[]) => capture('helm', [...args, '--namespace', SYSTEM], { env });

/** Waits until the pod that has the leader Lease logs that it is leading, and returns the pod's name. */
export function leader(): Promise<string> {
  return until(async () => {
    const name = leaderPodOf(await store.get(LEASES, leaderLeaseIn(SYSTEM)));
    const log = name && (await textAt(`${SYSTEM_PODS}/${name}/log`));
    return log?.match(/"msg":"(no longer )?leading/g)?.at(-1) === '"msg":"leading' && name;
  }) as Promise<string>;
}

export async function scaleControlPlane(replicas = 2): Promise<void> {
  await kubectl('-n', SYSTEM, 'scale', 'deployment/terrapulse', `--replicas=${replicas}`);
  await until(async () => {
    const pods = await controlPlanes();
    return pods.length === replicas && pods.every((pod) => pod.status.containerStatuses?.[0].ready);
  });
  if (replicas > 0) await leader();
}

/**
 * Installs or upgrades the Helm release, and waits for a leader. Values that `flags` do not set go back to their
 * defaults.
 */
export async function installChart(...flags: string[]): Promise<void> {
  const chart = ['terrapulse', 'apps/control-plane/chart', '--force-conflicts', '--reset-values'];
  await helm('upgrade', '--install', ...chart, ...flags);
  // Helm's `--wait` is not used, because it takes four times the CPU time of the whole upgrade.
  await kubectl('-n', SYSTEM, 'rollout', 'status', 'deployment/terrapulse');
  await scaleControlPlane();
}

/** Forwards a free local port to `port` of a control plane pod, which is the leader by default. */
export async function forwardPort(port: string, pod?: string): Promise<{ port: number; close(): void }> {
  const args = ['-n', SYSTEM, 'port-forward', '--address=127.0.0.1', pod ?? (await leader()), `:${port}`];
  const { child, seen } = launch('kubectl', args, { env });
  return { port: Number(await until(() => /127\.0\.0\.1:(\d+)/.exec(seen.stdout)?.[1])), close: () => child.kill() };
}

export const metricsOf = (pod: string) => textAt(`${SYSTEM_PODS}/${pod}:8080/proxy/metrics`);

/** The security context that a container needs under the `restricted` Pod Security level. */
export const RESTRICTED = {
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

/**
 * A namespace for one test. It enforces the `restricted` Pod Security level, so every test checks that runners meet
 * that level.
 */
export class Namespace {
  readonly name = `test-${randomBytes(4).toString('hex')}`;
  readonly store = store;
  private readonly dir = join(tmpdir(), `terrapulse-${this.name}`);

  static async create({ onTestFinished }: { onTestFinished(cleanUp: () => Promise<void>): void }): Promise<Namespace> {
    const namespace = new Namespace();
    onTestFinished(() =>
      api('DELETE', `/api/v1/namespaces/${namespace.name}`).catch((error) => expect(error.status.code).toBe(404)),
    );
    onTestFinished(() => rm(namespace.dir, { recursive: true, force: true }));
    await namespace.make();
    return namespace;
  }

  async make(): Promise<void> {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await api('POST', '/api/v1/namespaces', { body: { metadata: { name: this.name, labels } } });
    await until(() => this.get('serviceaccounts', 'default'));
  }

  kubectl(...args: string[]) {
    return kubectl('-n', this.name, ...args);
  }

  apply(...items: object[]) {
    return capture('kubectl', ['-n', this.name, 'apply', '-f', '-'], {
      env,
      input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
    });
  }

  /**
   * Writes an object to a file that can be passed to kubectl's `-f`, and returns the path. The file is removed when the
   * test ends.
   */
  async file(object: object): Promise<string> {
    const path = join(this.dir, `${randomBytes(4).toString('hex')}.json`);
    await mkdir(this.dir, { recursive: true });
    await writeFile(path, JSON.stringify(object));
    return path;
  }

  get(plural: string, name = ''): Promise<any> {
    const ours = ['stacks', 'runs', 'runnerpools', 'pullrequests', 'stacksets', 'policies', 'notifiers'].includes(
      plural,
    )
      ? '/apis/terrapulse.dev/v1alpha1'
      : '/api/v1';
    const root = plural === 'terraforms' ? '/apis/infra.contrib.fluxcd.io/v1alpha2' : ours;
    return api('GET', `${root}/namespaces/${this.name}/${plural}/${name}`);
  }

  /** Waits until the namespace has no object of these kinds. */
  hasNo(...plurals: string[]) {
    return until(async () => {
      for (const plural of plurals) expect((await this.get(plural)).items.map(nameOf), plural).toEqual([]);
      return true;
    });
  }

  /**
   * Creates the file /tmp/gate in the pod. An apply of `gatedModule('/tmp/gate')` waits for that file, and so
   * continues.
   */
  openGate(pod: string) {
    return this.kubectl('exec', pod, '--', 'touch', '/tmp/gate');
  }

  cli(args: string[], input = '') {
    const { child, finished } = launchCli([...args, '-n', this.name], { env });
    child.stdin.end(input);
    return finished;
  }

  /**
   * Returns the advice that `terrapulse why` prints in its "Fix" line for a Stack or a Run. Tests run the advised
   * commands exactly as printed, so this does not add the namespace flag (`-n`) to them.
   */
  fix(name: string) {
    return Fix.read({ env }, [name, '-n', this.name]);
  }

  reaches(name: string, reason: string, timeout = 110_000) {
    return until(async () => withReason(await this.get('stacks', name), reason), timeout);
  }

  /**
   * Waits until the Stack's Ready condition has this reason, and notes in the verbose test report how long the wait
   * took. The time is not asserted.
   */
  async shows(context: TestContext, name: string, reason: string) {
    const since = performance.now();
    const stack = await this.reaches(name, reason);
    await context.annotate(
      `${reason} showed ${((performance.now() - since) / 1000).toFixed(1)}s after the fault was set up`,
    );
    return stack;
  }

  async runners(): Promise<any[]> {
    return (await this.get('pods')).items.filter((pod: any) => pod.metadata.labels?.['terrapulse.dev/run']);
  }

  /**
   * Returns the name of every pod that was ever scheduled for a Stack. The names come from Events, which outlive the
   * pods.
   */
  async podsSoFar(stack: string): Promise<string[]> {
    const scheduled = (await this.get('events')).items.filter(({ reason }: any) => reason === 'Scheduled');
    return scheduled
      .map(({ involvedObject }: any) => involvedObject.name)
      .filter((name: string) => name.startsWith(`${stack}-`));
  }

  async poolRunners(): Promise<any[]> {
    const { items } = await this.get('pods');
    return items.filter(({ metadata }: any) => metadata.labels?.['terrapulse.dev/pool'] && !metadata.deletionTimestamp);
  }

  /** Waits until the pool's status has these fields and reflects the pool's current spec. */
  poolShows(status: object) {
    return until(async () => {
      const pool = await this.get('runnerpools', 'default');
      expect(pool.status).toMatchObject({ ...status, observedGeneration: pool.metadata.generation });
      return pool;
    });
  }

  /**
   * For a Stack whose module comes from `gatedModule`, waits until the first apply is blocked in the resource
   * `terraform_data.held`. Returns the runner's pod.
   */
  async pausedRunner(stack: string): Promise<any> {
    const run = await until(async () => {
      const found = await this.get('runs', `${stack}-1`);
      return found.status.message.includes('Waiting on terraform_data.held') && found;
    });
    return this.get('pods', run.status.runner.name);
  }

  async state(name: string): Promise<any> {
    const bytes = await openStates(store).stored.read({ namespace: this.name, workspace: 'default', name });
    return bytes && JSON.parse(bytes.toString());
  }

  lockHolder(name: string) {
    return readLock(store, layoutOf({ namespace: this.name, workspace: 'default', name }));
  }

  async secret(name: string): Promise<Record<string, Buffer>> {
    const { data } = await this.get('secrets', name);
    return Object.fromEntries(Object.entries<string>(data).map(([key, value]) => [key, Buffer.from(value, 'base64')]));
  }
}
