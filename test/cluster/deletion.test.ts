import { capture } from '@terrapulse/tools';
import { expect, it, type TestContext } from 'vitest';
import { launch, launchCli } from '../support/cli';
import { controlPlanes, env, helm, kubectl, Namespace, installChart, SYSTEM, nodeAddress } from '../support/cluster';
import { startGitServer } from '../support/git-pod';
import { httpBackend } from '../support/http-backend';
import { IS_KIND } from '../support/node';
import { withEngine } from '../support/pods';
import { autoStack, gatedModule, names, poolManifest, secret, stackManifest, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

const DESTROY = { deletionPolicy: 'Destroy' };
const LONG = { timeout: 240_000 };

/**
 * Creates three Stacks: one is applied, one is in the middle of an apply, and one awaits approval. All have
 * `deletionPolicy: Destroy`, so deleting them in the ordinary way would destroy their resources.
 */
async function liveStacks(context: TestContext) {
  const namespace = await Namespace.create(context);
  await namespace.apply(
    autoStack('settled', TRIVIAL, { ...DESTROY, ...withEngine('terraform') }),
    autoStack('busy', gatedModule('/tmp/gate'), DESTROY),
    stackManifest('waiting', { source: { inline: { 'main.tf': TRIVIAL } }, ...DESTROY }),
  );
  await namespace.reaches('settled', 'Succeeded');
  await namespace.reaches('waiting', 'AwaitingApproval');
  const pod = await namespace.pausedRunner('busy');
  const expectStateWhole = async () =>
    expect([names(await namespace.state('settled')), names(await namespace.state('busy'))]).toEqual([
      ['a'],
      ['first', 'held', 'last'],
    ]);
  return { namespace, pod, expectStateWhole };
}

it.skipIf(IS_KIND).concurrent.for(['tofu', 'terraform'])(
  'destroys a deleted Stack although its git server and input Secret are already gone (%s)',
  async (engine, context) => {
    const namespace = await Namespace.create(context);
    const git = await startGitServer(namespace);
    await git.commit('resource "random_pet" "p" {}');
    const host = await nodeAddress();
    const server = await httpBackend({ host, password: 'hunter22' }, context.onTestFinished);
    const backend = { type: 'http', config: server.config(), configFrom: [{ secretRef: { name: 'login' } }] };
    await namespace.apply(
      secret('login', { username: 'ci', password: 'hunter22' }),
      autoStack('app', '', {
        source: { git: { url: git.url } },
        path: 'envs/prod',
        backend,
        ...DESTROY,
        ...withEngine(engine),
      }),
    );
    await namespace.reaches('app', 'Succeeded');
    expect(names(server.state())).toEqual(['p']);
    await namespace.kubectl('delete', 'secret/login', 'pod/git', 'service/git');
    await namespace.kubectl('delete', 'stack', 'app');
    expect(names(server.state())).toEqual([]);
    await namespace.hasNo('runs', 'pods');
  },
);

it.concurrent('keeps a Stack whose destroy fails, says why, and lets a person abandon the Stack', async (context) => {
  const namespace = await Namespace.create(context);
  await namespace.apply(
    autoStack('app', 'resource "terraform_data" "a" {\n lifecycle { prevent_destroy = true }\n}', DESTROY),
  );
  await namespace.reaches('app', 'Succeeded');
  await namespace.kubectl('delete', 'stack', 'app', '--wait=false');
  expect((await namespace.reaches('app', 'DeletionBlocked')).status.failure.message).toMatch(
    /PlanFailed: main.tf:1.*prevent_destroy/,
  );
  await namespace.cli(['abandon', 'app']);
  await namespace.hasNo('stacks', 'runs', 'pods');
  expect(names(await namespace.state('app'))).toEqual(['a']);
});

it.concurrent.for([
  ['Orphan', ['first', 'held', 'last']],
  ['Destroy', []],
] as const)(
  'lets an apply finish when its Stack is deleted in the foreground (%s)',
  async ([deletionPolicy, left], context) => {
    const namespace = await Namespace.create(context);
    await namespace.apply(autoStack('app', gatedModule('/tmp/gate'), { deletionPolicy }));
    const pod = await namespace.pausedRunner('app');
    await namespace.kubectl('delete', 'stack', 'app', '--cascade=foreground', '--wait=false');
    await until(async () => !(await namespace.kubectl('get', 'stacks', '-o', 'json')).includes('foregroundDeletion'));
    await namespace.openGate(pod.metadata.name);
    await namespace.hasNo('stacks', 'runs', 'pods');
    expect(names(await namespace.state('app'))).toEqual(left);
    expect((await namespace.cli(['state', 'history', 'app'])).stdout).toContain('Run app-1');
    await until(
      async () =>
        !/applied|snapshot|plan|log|outputs/.test(await namespace.kubectl('get', 'secrets,configmaps', '-o', 'name')),
    );
  },
);

it(
  'rescues every state from a namespace that is deleted mid-apply, and stops a recreated Stack until its state is rolled back',
  LONG,
  async (context) => {
    const { namespace } = await liveStacks(context);
    const large = autoStack('large', 'resource "random_bytes" "noise" { length = 1500000 }', {
      ...DESTROY,
      ...withEngine('tofu'),
    });
    await namespace.apply(large);
    await namespace.reaches('large', 'Succeeded');
    const before = await namespace.state('large');
    await kubectl('delete', 'namespace', namespace.name, '--timeout=120s');

    const rescued = async (stack: string) => {
      const [, id] = /^(rescued-\w+)/m.exec((await namespace.cli(['state', 'history', stack])).stdout)!;
      return JSON.parse((await namespace.cli(['state', 'pull', stack, '--id', id!])).stdout);
    };
    expect([names(await rescued('settled')), names(await rescued('busy'))]).toEqual([['a'], ['first', 'held']]);
    expect(await kubectl('-n', SYSTEM, 'events', '--types=Warning')).toMatch(
      new RegExp(`StateRescued.*${namespace.name}.*"large" are orphaned`),
    );

    await namespace.make();
    await namespace.apply(large);
    await namespace.reaches('large', 'StateMissing');
    await (await namespace.fix('large')).run('terrapulse state rollback');
    await namespace.reaches('large', 'Succeeded');
    expect(JSON.stringify(await namespace.state('large')) === JSON.stringify(before)).toBe(true);
  },
);

it(
  'destroys nothing when the CRDs are deleted, lets the apply finish, and leaves nothing in Terminating',
  LONG,
  async (context) => {
    const { namespace, pod, expectStateWhole } = await liveStacks(context);
    context.onTestFinished(() => installChart());
    const deleting = kubectl('delete', 'crd', 'stacks.terrapulse.dev', 'runs.terrapulse.dev', '--timeout=120s');
    await until(async () => (await namespace.get('runs', 'busy-1')).metadata.deletionTimestamp);
    await namespace.openGate(pod.metadata.name);
    await deleting;
    await namespace.hasNo('pods');
    await expectStateWhole();
    expect(await namespace.kubectl('events')).toMatch(/Orphaned .*CRDs are being deleted/);
    expect(await namespace.lockHolder('busy')).toBeUndefined();

    await installChart();
    await namespace.apply(autoStack('busy', gatedModule('/tmp/gate'), DESTROY));
    await namespace.reaches('busy', 'Succeeded');
    expect((await namespace.get('runs', 'busy-1')).status.message).toBe('No changes.');
  },
);

it.for([
  ['helm uninstall', () => launch('helm', ['uninstall', 'terrapulse', '-n', SYSTEM, '--wait'], { env })],
  ['terrapulse uninstall', () => launchCli(['uninstall'], { env })],
] as const)(
  '%s waits for a running apply and leaves no finalizer, and the Stacks continue after a reinstall',
  LONG,
  async ([, uninstall], context) => {
    const { namespace, pod, expectStateWhole } = await liveStacks(context);
    const bystander = await Namespace.create(context);
    await bystander.apply(autoStack('app', TRIVIAL, DESTROY));
    await bystander.reaches('app', 'Succeeded');
    await namespace.apply(autoStack('orphaned', TRIVIAL));
    await namespace.reaches('orphaned', 'Succeeded');
    await namespace.kubectl('delete', 'stack', 'orphaned');
    await bystander.apply(poolManifest({}));
    await bystander.poolShows({ idle: 1 });
    context.onTestFinished(() => installChart());
    const { finished } = uninstall();
    await until(() => kubectl('-n', SYSTEM, 'get', 'lease', 'terrapulse-uninstall'));
    await namespace.openGate(pod.metadata.name);
    const { code, stderr } = await finished;
    expect(code, stderr).toBe(0);
    await until(async () => (await controlPlanes()).length === 0);
    expect([
      await helm('list', '--short'),
      await kubectl(
        'get',
        'clusterroles,validatingadmissionpolicies,validatingadmissionpolicybindings',
        '-l',
        'app.kubernetes.io/name=terrapulse',
        '-o',
        'name',
      ),
    ]).toEqual(['', '']);
    await expectStateWhole();
    expect(await kubectl('get', 'stacks,runs,secrets', '-A', '-o', 'jsonpath={..finalizers}')).not.toContain(
      'terrapulse.dev',
    );
    expect(await bystander.poolRunners()).toEqual([]);
    await kubectl('delete', 'namespace', bystander.name, '--timeout=60s');

    await installChart();
    await namespace.reaches('busy', 'Succeeded');
    expect((await namespace.cli(['approve', 'waiting', '--wait'])).code).toBe(0);
    expect((await namespace.get('runs')).items.map((run: any) => run.metadata.name)).toEqual([
      'busy-1',
      'settled-1',
      'waiting-1',
    ]);
    await until(async () => (await namespace.get('secrets', 'tfstate-default-orphaned')).metadata.finalizers?.length);
    await namespace.kubectl('delete', 'stack', 'settled');
    expect(names(await namespace.state('settled'))).toEqual([]);
  },
);

it('uninstalls nothing and keeps working when an apply outlasts the uninstall timeout', async (context) => {
  const namespace = await Namespace.create(context);
  await namespace.apply(autoStack('app', gatedModule('/tmp/gate')));
  const pod = await namespace.pausedRunner('app');
  const { code, stderr } = await namespace.cli(['uninstall', '--timeout', '3s']);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/Nothing was uninstalled.*app-1/)]);
  await namespace.openGate(pod.metadata.name);
  await namespace.apply(autoStack('next', TRIVIAL));
  await namespace.reaches('next', 'Succeeded');
});

it(
  'explains, without a stack trace, how to keep the release after `helm uninstall` was refused',
  LONG,
  async (context) => {
    const namespace = await Namespace.create(context);
    await installChart('--set', 'uninstall.timeout=2s');
    const { version } = JSON.parse(await helm('status', 'terrapulse', '-o', 'json'));
    await namespace.apply(autoStack('app', gatedModule('/tmp/gate')));
    const pod = await namespace.pausedRunner('app');
    const { code, stdout, stderr } = await launch('helm', ['uninstall', 'terrapulse', '-n', SYSTEM], { env }).finished;
    await helm('rollback', 'terrapulse', String(version), '--force-conflicts');
    await installChart();
    expect([code, stdout + stderr]).toEqual([1, expect.stringMatching(/Nothing was uninstalled[^]*helm rollback/)]);
    expect(stdout + stderr).not.toContain('"stack"');
    await namespace.openGate(pod.metadata.name);
    await namespace.reaches('app', 'Succeeded');
  },
);

it(
  '`terrapulse uninstall --crds` keeps the states, and deletes the stored inputs and outputs of every Stack',
  LONG,
  async (context) => {
    const { namespace, pod, expectStateWhole } = await liveStacks(context);
    context.onTestFinished(() => installChart());
    await namespace.openGate(pod.metadata.name);
    expect((await namespace.cli(['uninstall', '--crds'])).code).toBe(0);
    await until(async () => !(await kubectl('get', 'crds', '-o', 'name')).includes('terrapulse'));
    await expectStateWhole();
    expect(await namespace.kubectl('get', 'secrets', '-o', 'name')).not.toMatch(/-(snapshot|plan|applied|outputs)$/m);
    expect(JSON.parse((await namespace.cli(['state', 'pull', 'busy'])).stdout)).toEqual(await namespace.state('busy'));
  },
);

it(
  '`terrapulse uninstall` removes every object of a release that has the dashboard and the mirror',
  LONG,
  async (context) => {
    const oidc = { issuer: 'https://127.0.0.1:1', clientId: 'terrapulse', secretRef: { name: 'absent' } };
    const dashboard = { enabled: true, url: 'https://dashboard.test', oidc, ingress: { enabled: true } };
    const values = { dashboard, mirror: { enabled: true }, monitoring: { dashboard: true } };
    context.onTestFinished(() => installChart());
    await installChart('--set-json', JSON.stringify(values));
    const input = await helm('get', 'manifest', 'terrapulse');
    const existing = async () =>
      (await capture('kubectl', ['get', '--ignore-not-found', '-o', 'name', '-f', '-'], { env, input }))
        .split('\n')
        .filter((name) => name && !name.startsWith('customresourcedefinition'));
    expect(await existing()).toEqual(
      expect.arrayContaining(['ingress.networking.k8s.io/terrapulse-dashboard', 'deployment.apps/terrapulse-mirror']),
    );
    const { code, stderr } = await launchCli(['uninstall', '--yes'], { env }).finished;
    expect(code, stderr).toBe(0);
    expect(await existing()).toEqual([]);
  },
);
