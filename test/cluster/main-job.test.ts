import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { capture, ROOT } from '@terrapulse/tools';
import { expect, it } from 'vitest';
import { launch } from '../support/cli';
import {
  env,
  forwardPort,
  imageOf,
  json,
  KUBECONFIG,
  kubectl,
  Namespace,
  RESTRICTED,
  scaleControlPlane,
  SYSTEM,
} from '../support/cluster';
import { engines, scratchDir } from '../support/machine';
import { autoStack, conditionOf, gatedModule, stackManifest, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

/** A git server in a pod, so that this works on any cluster. The control plane's image has git and Node. */
async function startGitServer(namespace: Namespace) {
  const script = `${readFileSync(join(ROOT, 'test/support/git-server.mjs'), 'utf8')}\ngitServer('/tmp').listen(8000);`;
  const container = {
    name: 'git',
    image: imageOf('control-plane'),
    command: ['tini', '--', 'node', '--input-type=module', '-e', script],
    securityContext: RESTRICTED,
    readinessProbe: { tcpSocket: { port: 8000 }, periodSeconds: 1 },
  };
  await namespace.apply(
    {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'git', labels: { app: 'git' } },
      spec: { containers: [container] },
    },
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'git' },
      spec: { selector: { app: 'git' }, ports: [{ port: 8000 }] },
    },
  );
  await namespace.kubectl('wait', '--for=condition=Ready', 'pod/git', '--timeout=90s');
  const steps =
    'mkdir -p /tmp/infra/envs/prod && cd /tmp/infra && cat > envs/prod/main.tf && git init -q -b main && git add . && git -c user.name=t -c user.email=t@example.com commit -qm change && git rev-parse HEAD';
  const commit = async (input: string) =>
    (
      await capture('kubectl', ['-n', namespace.name, 'exec', '-i', 'git', '--', 'sh', '-c', steps], { env, input })
    ).trim();
  return { url: `http://git.${namespace.name}.svc:8000/infra`, commit };
}

/** Gives the shipped agent image a provider mirror, and any other files, from an init container. */
const withTools = (...files: string[]) => ({
  spec: {
    volumes: [{ name: 'mirror', emptyDir: {} }],
    initContainers: [
      {
        name: 'mirror',
        image: imageOf('test-tools'),
        command: ['cp', '-R', '/mirror/.', ...files, '/out'],
        securityContext: RESTRICTED,
        volumeMounts: [{ name: 'mirror', mountPath: '/out' }],
      },
    ],
    containers: [
      {
        name: 'runner',
        env: [
          { name: 'TF_CLI_CONFIG_FILE', value: '/mirror/cli.tfrc' },
          { name: 'PATH', value: '/usr/local/bin:/usr/bin:/mirror' },
        ],
        volumeMounts: [{ name: 'mirror', mountPath: '/mirror' }],
      },
    ],
  },
});

const MODULE = `
  variable "size" { type = number }
  resource "random_password" "db" { length = var.size }
  resource "random_pet" "name" {}
  output "name" { value = random_pet.name.id }
  output "sizes" { value = { password = var.size } }
  output "password" {
    value     = random_password.db.result
    sensitive = true
  }`;

/** The plain engine, with its own kubernetes backend pointed at the Stack `app`. */
async function byHand(engine: string, namespace: Namespace) {
  const dir = scratchDir();
  const backend = `terraform {\n backend "kubernetes" {\n secret_suffix = "app"\n namespace = "${namespace.name}"\n }\n}`;
  writeFileSync(join(dir, 'main.tf'), backend + MODULE);
  const plainEnv = {
    HOME: dir,
    KUBE_CONFIG_PATH: KUBECONFIG,
    TF_CLI_CONFIG_FILE: engines.cliConfig,
    CHECKPOINT_DISABLE: '1',
  };
  const run = (...args: string[]) => launch(join(engines.bin, engine), args, { cwd: dir, env: plainEnv }).finished;
  expect((await run('init')).code).toBe(0);
  return run;
}

const stateIn = async (namespace: Namespace) =>
  JSON.parse(gunzipSync((await namespace.secret('tfstate-default-app'))['tfstate']!).toString());

it('applies a Stack from git in a real pod, with a real provider, and plain tofu reads its state', async (context) => {
  const namespace = await Namespace.create(context);
  const git = await startGitServer(namespace);
  const first = await git.commit(MODULE);
  const source = { git: { url: git.url, branch: 'main', interval: '1s' } };
  const outputs = { secret: { name: 'app-outputs' } };
  await namespace.apply(
    autoStack('app', '', {
      source,
      path: 'envs/prod',
      vars: { size: 24 },
      outputs,
      runner: { podTemplate: withTools() },
    }),
  );
  const stack = await namespace.reaches('app', 'Succeeded');
  expect(stack.status).toMatchObject({
    lastAppliedRevision: `main@sha1:${first}`,
    engine: { name: 'tofu', version: '1.11.5' },
  });
  expect(stack.status.conditions.map((condition: any) => condition.type)).toEqual(['Ready']);
  expect(await namespace.kubectl('get', 'stacks')).toMatch(
    /NAME +READY +REASON +RUN +AGE +MESSAGE\napp +True +Succeeded +app-1/,
  );
  expect(await namespace.kubectl('get', 'runs', '-l', 'terrapulse.dev/stack=app')).toMatch(
    /app-1 +app +Succeeded +Created/,
  );
  await until(async () => (await namespace.runners()).length === 0);

  const tofu = await byHand('tofu', namespace);
  expect((await tofu('state', 'list')).stdout).toBe('random_password.db\nrandom_pet.name\n');
  expect((await tofu('plan', '-detailed-exitcode', '-var=size=24')).code).toBe(0);
  const printed = (await tofu('output', '-json')).stdout;
  const { name, password } = JSON.parse(printed);
  const secret = Object.entries(await namespace.secret('app-outputs')).map(([key, value]) => [key, value.toString()]);
  expect(Object.fromEntries(secret)).toEqual({
    name: name.value,
    password: password.value,
    sizes: '{"password":24}',
    sizes__type: '["object",{"password":"number"}]',
  });
  expect(JSON.parse((await namespace.cli(['outputs', 'app', '-o', 'json'])).stdout)).toEqual(JSON.parse(printed));

  const second = await git.commit(`${MODULE}\noutput "more" { value = "yes" }`);
  await until(async () => (await namespace.get('stacks', 'app')).status.lastAppliedRevision === `main@sha1:${second}`);
  expect((await namespace.secret('app-outputs'))['more']?.toString()).toBe('yes');
  expect((await namespace.secret('app-outputs'))['password']?.toString()).toBe(password.value);
  expect(await namespace.kubectl('get', 'events', '--field-selector=involvedObject.kind=Stack')).toMatch(
    /Normal +Succeeded/,
  );
});

it('runs Terraform too, whose own kubernetes backend reads the state', async (context) => {
  const namespace = await Namespace.create(context);
  await namespace.apply(
    autoStack('app', MODULE, {
      engine: { name: 'terraform' },
      vars: { size: 8 },
      runner: { podTemplate: withTools('/engines/terraform') },
    }),
  );
  expect((await namespace.reaches('app', 'Succeeded')).status.engine).toEqual({ name: 'terraform', version: '1.15.5' });
  const terraform = await byHand('terraform', namespace);
  expect((await terraform('plan', '-detailed-exitcode', '-var=size=8')).code).toBe(0);
});

it('runs in an image with no glibc and no agent, and applies an approved plan in a second pod', async (context) => {
  const namespace = await Namespace.create(context);
  const podTemplate = { spec: { containers: [{ name: 'runner', image: imageOf('test-tools') }] } };
  const stack = stackManifest('app', {
    source: { inline: { 'main.tf': MODULE } },
    vars: { size: 8 },
    runner: { podTemplate },
  });
  const applied = await namespace.cli(['apply', '-f', '-', '--wait'], JSON.stringify(stack));
  expect([applied.code, applied.stdout]).toEqual([2, expect.stringContaining('Planning with tofu 1.11.5')]);
  await until(async () => (await namespace.runners()).length === 0);
  expect((await namespace.cli(['plan', 'app'])).stdout).toContain('random_pet.name will be created');

  const approved = await namespace.cli(['approve', 'app', '--wait']);
  expect([approved.code, approved.stdout]).toEqual([0, expect.stringMatching(/password = <sensitive>/)]);
  const me = (await json('auth', 'whoami')).status.userInfo.username;
  expect((await namespace.get('runs', 'app-1')).status.approver).toBe(me);
  expect((await namespace.cli(['logs', 'app'])).stdout).toMatch(/\$ tofu plan[^]*\$ tofu apply[^]*Apply complete/);
  expect((await namespace.cli(['get', 'runs'])).stdout).toMatch(/app-1 +app +Succeeded/);
  const refused = await namespace.cli(['get', 'stacks', '--as', 'nobody']);
  expect(refused.stderr).toContain(`Could not list stacks in namespace ${namespace.name} as nobody: 403 Forbidden`);
});

it('ships tofu, terragrunt, git, ssh and an init process but no Terraform, and gives a runner no API token', async (context) => {
  const namespace = await Namespace.create(context);
  const command =
    'tofu version; terragrunt --version; git --version; ssh -V; cat /proc/1/comm; command -v terraform || echo no terraform; ls /var/run/secrets || echo no token';
  await namespace.apply(
    autoStack('app', `resource "terraform_data" "a" {\n provisioner "local-exec" { command = "${command}" }\n}`),
  );
  await namespace.reaches('app', 'Succeeded');
  const output = (await namespace.cli(['logs', 'app'])).stdout.split('Executing:')[1]!.replace(/.*\n/, '');
  expect(output).toMatch(
    /OpenTofu v1\.11[^]*terragrunt version[^]*git version[^]*OpenSSH[^]*tini[^]*no terraform[^]*no token/,
  );
});

it('finishes an apply across a restart of the control plane, and starts no Run because of one', async (context) => {
  const namespace = await Namespace.create(context);
  await namespace.apply(autoStack('settled', TRIVIAL), autoStack('app', gatedModule('/tmp/gate')));
  await namespace.reaches('settled', 'Succeeded');
  const pod = (await namespace.heldRunner('app')).metadata.name;
  context.onTestFinished(() => scaleControlPlane(1));
  await scaleControlPlane(0);
  await namespace.kubectl('exec', pod, '--', 'touch', '/tmp/gate');
  await until(() =>
    namespace.kubectl('exec', pod, '--', 'grep', '-r', '"last"', '/terrapulse/work', '--include=terraform.tfstate'),
  );
  await scaleControlPlane(1);
  await namespace.reaches('app', 'Succeeded');
  expect((await stateIn(namespace)).resources).toHaveLength(3);
  expect((await namespace.get('runs')).items.map((run: any) => run.metadata.name)).toEqual(['app-1', 'settled-1']);
  expect((await namespace.cli(['logs', 'app'])).stdout.match(/: past the gate/g)).toHaveLength(1);
});

it('lets an apply finish when its Stack is deleted in the foreground, and then leaves only the state', async (context) => {
  const namespace = await Namespace.create(context);
  await namespace.apply(autoStack('app', gatedModule('/tmp/gate')));
  const pod = (await namespace.heldRunner('app')).metadata.name;
  await namespace.kubectl('delete', 'stack', 'app', '--cascade=foreground');
  await namespace.kubectl('exec', pod, '--', 'touch', '/tmp/gate');
  const left = () => namespace.kubectl('get', 'runs,pods,secrets,configmaps', '-o', 'name');
  await until(async () => (await left()) === 'secret/tfstate-default-app\nconfigmap/kube-root-ca.crt\n');
  expect((await stateIn(namespace)).resources).toHaveLength(3);
});

it("refuses sources that are on the control plane's own disk", async (context) => {
  const namespace = await Namespace.create(context);
  await namespace.apply(
    stackManifest('dir', { source: { directory: '/etc' } }),
    stackManifest('file', { source: { git: { url: '/tmp/sources/1' } } }),
  );
  for (const name of ['dir', 'file'])
    expect(conditionOf(await namespace.reaches(name, 'InvalidSpec'), 'Stalled').status).toBe('True');
});

it('serves metrics and writes JSON logs', async (context) => {
  const namespace = await Namespace.create(context);
  await namespace.apply(autoStack('app', TRIVIAL));
  await namespace.reaches('app', 'Succeeded');
  const http = await forwardPort('http');
  context.onTestFinished(() => void http.close());
  expect(await (await fetch(`http://127.0.0.1:${http.port}/metrics`)).text()).toMatch(
    /^terrapulse_runs_total\{outcome="Succeeded",reason="None"\} [1-9]/m,
  );
  const lines = (await kubectl('-n', SYSTEM, 'logs', 'deployment/terrapulse'))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines).toContainEqual(
    expect.objectContaining({ level: 'info', stack: `${namespace.name}/app`, reason: 'Succeeded' }),
  );
});
