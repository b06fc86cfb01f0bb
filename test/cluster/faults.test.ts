import { gunzipSync } from 'node:zlib';
import { capture } from '@terrapulse/tools';
import { describe, expect, it } from 'vitest';
import { env, imageOf, Namespace, onNode } from '../support/cluster';
import { autoStack, gatedModule, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

const pod = (spec: object) => ({ runner: { podTemplate: { spec } } });
const runner = (container: object, spec: object = {}) =>
  pod({ containers: [{ name: 'runner', ...container }], ...spec });
const object = (kind: string, name: string, rest: object = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name },
  ...rest,
});

interface Fault {
  name: string;
  reason: string;
  /** Part of the message or the evidence. */
  says: RegExp;
  spec?: object;
  module?: string;
  before?: object;
  /** Unset: the fault is taken out of the Stack's spec. */
  mend?: (namespace: Namespace) => Promise<unknown>;
}

const FAULTS: Fault[] = [
  {
    name: 'a missing image',
    reason: 'ImagePullFailed',
    says: /127\.0\.0\.1:9\/nope/,
    spec: runner({ image: '127.0.0.1:9/nope:1' }),
  },
  {
    name: 'a missing envFrom Secret',
    reason: 'ContainerConfigError',
    says: /secret "cloud" not found/,
    spec: runner({ envFrom: [{ secretRef: { name: 'cloud' } }] }),
    mend: (namespace) => namespace.apply(object('Secret', 'cloud')),
  },
  {
    name: 'a missing volume',
    reason: 'VolumeMountFailed',
    says: /configmap "extra" not found/,
    spec: runner(
      { volumeMounts: [{ name: 'extra', mountPath: '/extra' }] },
      { volumes: [{ name: 'extra', configMap: { name: 'extra' } }] },
    ),
    mend: (namespace) => namespace.apply(object('ConfigMap', 'extra')),
  },
  {
    name: 'a missing ServiceAccount',
    reason: 'PodRejected',
    says: /serviceaccount "deployer" not found/,
    spec: { runner: { serviceAccountName: 'deployer' } },
    mend: (namespace) => namespace.apply(object('ServiceAccount', 'deployer')),
  },
  {
    name: 'a pod quota',
    reason: 'PodRejected',
    says: /quota: none/,
    before: object('ResourceQuota', 'none', { spec: { hard: { pods: '0' } } }),
    mend: (namespace) => namespace.kubectl('delete', 'resourcequota', 'none'),
  },
  {
    name: 'a Secret quota',
    reason: 'StoreFailed',
    says: /Could not create Secret .* as ServiceAccount terrapulse-system\/terrapulse: 403/,
    before: object('ResourceQuota', 'none', { spec: { hard: { secrets: '0' } } }),
    mend: (namespace) => namespace.kubectl('delete', 'resourcequota', 'none'),
  },
  { name: 'a Pod Security refusal', reason: 'PodRejected', says: /violates PodSecurity/, spec: pod({ hostPID: true }) },
  {
    name: 'a misspelt pod field',
    reason: 'PodRejected',
    says: /unknown field "spec.nodeSelectr"/,
    spec: pod({ nodeSelectr: { a: 'b' } }),
  },
  {
    name: 'no node that fits',
    reason: 'Unschedulable',
    says: /node affinity\/selector/,
    spec: pod({ nodeSelector: { gpu: 'yes' } }),
  },
  {
    name: 'an agent that crashes',
    reason: 'AgentCrashed',
    says: /--no-such-flag/,
    spec: runner({ env: [{ name: 'NODE_OPTIONS', value: '--no-such-flag' }] }),
  },
  {
    name: 'an image with no engine',
    reason: 'EngineMissing',
    says: /no tofu or terraform/,
    spec: runner({ image: imageOf('control-plane') }),
  },
  {
    name: 'an engine that the image cannot run',
    reason: 'EngineMissing',
    says: /cannot be run/,
    spec: { ...runner({ image: imageOf('test-tools') }), engine: { name: 'terraform' } },
  },
  {
    name: 'a token for another audience',
    reason: 'AuthRejected',
    says: /UNAUTHENTICATED.*audience/,
    spec: runner(
      {
        env: [{ name: 'TERRAPULSE_TOKEN_FILE', value: '/other/token' }],
        volumeMounts: [{ name: 'other', mountPath: '/other' }],
      },
      {
        volumes: [
          { name: 'other', projected: { sources: [{ serviceAccountToken: { path: 'token', audience: 'vault' } }] } },
        ],
      },
    ),
  },
  {
    name: 'the wrong CA',
    reason: 'TlsFailed',
    says: /unable to verify/,
    spec: runner({ env: [{ name: 'TERRAPULSE_CA_FILE', value: '/etc/ssl/certs/ca-certificates.crt' }] }),
  },
  {
    name: 'too little memory',
    reason: 'OutOfMemory',
    says: /memory/,
    module: 'output "x" { value = length(setproduct(range(1000), range(1000), range(20))) }',
    spec: runner({ resources: { requests: { memory: '200Mi' }, limits: { memory: '200Mi' } } }),
  },
  {
    name: 'a full disk',
    reason: 'DiskFull',
    says: /disk space/,
    module: `${TRIVIAL}\n# ${'x'.repeat(100_000)}`,
    spec: pod({ volumes: [{ name: 'work', emptyDir: { medium: 'Memory', sizeLimit: '64Ki' } }] }),
  },
];

describe.concurrent('a runner that cannot work', () => {
  it.for(FAULTS)(
    'names $name, and recovers once it is mended',
    async ({ reason, says, spec, module = TRIVIAL, before, mend }, context) => {
      const namespace = await Namespace.create(context);
      if (before) await namespace.apply(before);
      await namespace.apply(autoStack('app', module, spec));
      const { message, evidence, hint } = (await namespace.reaches('app', reason)).status.failure;
      expect([message, ...evidence].join('\n')).toMatch(says);
      expect(hint).not.toBe('');
      await (mend ? mend(namespace) : namespace.apply(autoStack('app', TRIVIAL)));
      expect((await namespace.reaches('app', 'Succeeded')).status.failure).toBeUndefined();
      await until(async () => (await namespace.runners()).length === 0);
    },
  );

  it('saves the state of an apply that is evicted', async (context) => {
    const namespace = await Namespace.create(context);
    await namespace.apply(autoStack('app', gatedModule('/tmp/gate')));
    const { name } = (await namespace.heldRunner('app')).metadata;
    const input = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
    await capture(
      'kubectl',
      ['create', '--raw', `/api/v1/namespaces/${namespace.name}/pods/${name}/eviction`, '-f', '-'],
      { env, input },
    );
    await until(async () => (await namespace.get('runs', 'app-1')).status.phase === 'Failed');
    const { failure } = (await namespace.get('runs', 'app-1')).status;
    expect(failure).toMatchObject({
      reason: 'Evicted',
      evidence: expect.arrayContaining(['Applied: terraform_data.first']),
    });
    const state = JSON.parse(gunzipSync((await namespace.secret('tfstate-default-app'))['tfstate']!).toString());
    expect(state.resources.map((resource: any) => resource.name)).toEqual(['first', 'held']);
    await namespace.apply(autoStack('app', TRIVIAL));
    await namespace.reaches('app', 'Succeeded');
  });
});

describe('the network', () => {
  /** Drops packets before kube-proxy sees them. Returns the way to stop. */
  async function drop(context: { onTestFinished(cleanUp: () => Promise<void>): void }, ...matches: string[]) {
    const rules = matches.map((match) => `${match} drop;`).join(' ');
    await onNode(
      'nft',
      ['-f', '-'],
      `table inet faults { chain cut { type filter hook prerouting priority -300; ${rules} }; }\n`,
    );
    const restore = async () =>
      void (await onNode('nft', ['-f', '-'], 'table inet faults\ndelete table inet faults\n'));
    context.onTestFinished(restore);
    return restore;
  }

  it('needs no DNS, and is not captured by an HTTP proxy', async (context) => {
    const namespace = await Namespace.create(context);
    await drop(context, 'udp dport 53', 'tcp dport 53');
    const proxies = ['http_proxy', 'https_proxy', 'HTTPS_PROXY', 'grpc_proxy'].map((name) => ({
      name,
      value: 'http://127.0.0.1:9',
    }));
    await namespace.apply(autoStack('app', TRIVIAL, runner({ env: proxies })));
    expect((await namespace.reaches('app', 'Succeeded')).status.lastRun.name).toBe('app-1');
  });

  it('names a path that drops packets, and the NetworkPolicy on it, while the agent is still trying', async (context) => {
    const namespace = await Namespace.create(context);
    await namespace.apply({
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { name: 'default-deny' },
      spec: { podSelector: {}, policyTypes: ['Egress'] },
    });
    const restore = await drop(context, 'tcp dport 9090');
    await namespace.apply(autoStack('app', TRIVIAL, { timeouts: { handshake: '2m' } }));
    const { failure, lastRun } = (await namespace.reaches('app', 'ConnectionBlocked')).status;
    expect(failure.message).toMatch(
      new RegExp(
        `TCP to \\S+:9090 got no answer\\. NetworkPolicy ${namespace.name}/default-deny limits this pod's egress`,
      ),
    );
    expect(lastRun.phase).toBe('Starting');
    await restore();
    await namespace.kubectl('delete', 'networkpolicy', 'default-deny');
    expect((await namespace.reaches('app', 'Succeeded')).status.lastRun.name).toBe('app-1');
  });
});
