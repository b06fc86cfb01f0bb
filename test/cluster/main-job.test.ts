import { expect, it } from 'vitest';
import { byHand } from '../support/by-hand';
import { forwardPort, imageOf, json, kubectl, leader, Namespace, RESTRICTED, SYSTEM } from '../support/cluster';
import { startGitServer } from '../support/git-pod';
import { autoStack, conditionOf, running, stackManifest, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

/**
 * Returns a pod template for a runner that uses the unmodified agent image. An init container copies a provider mirror
 * and `files` from the test image into a volume that the runner can read.
 */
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

it('applies a Stack from git in a real pod with a real provider, and writes state that plain tofu can read', async (context) => {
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
    /^NAME +READY +STATE +REASON +AGE\napp +True +Ready +Succeeded +\w+\s*$/,
  );
  expect(await namespace.kubectl('get', 'stacks', '-o', 'wide')).toMatch(/ RUN .* MESSAGE\napp .* app-1 /);
  expect(await namespace.kubectl('get', 'runs', '-l', 'terrapulse.dev/stack=app')).toMatch(/app-1 +Succeeded +Created/);
  await until(async () => (await namespace.runners()).length === 0);

  const tofu = await byHand('tofu', namespace, MODULE);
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

it("applies with Terraform, and writes state that Terraform's own kubernetes backend can read", async (context) => {
  const namespace = await Namespace.create(context);
  await namespace.apply(
    autoStack('app', MODULE, {
      engine: { name: 'terraform' },
      vars: { size: 8 },
      runner: { podTemplate: withTools('/engines/terraform') },
    }),
  );
  expect((await namespace.reaches('app', 'Succeeded')).status.engine).toEqual({ name: 'terraform', version: '1.15.5' });
  const terraform = await byHand('terraform', namespace, MODULE);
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

it('ships an image with tofu, terragrunt, git, ssh and an init process but no Terraform, and gives a runner no API token', async (context) => {
  const namespace = await Namespace.create(context);
  const command =
    'tofu version; terragrunt --version; git --version; ssh -V; cat /proc/1/comm; command -v terraform || echo no terraform; ls /var/run/secrets || echo no token';
  await namespace.apply(autoStack('app', running(command)));
  await namespace.reaches('app', 'Succeeded');
  const output = (await namespace.cli(['logs', 'app'])).stdout.split('Executing:')[1]!.replace(/.*\n/, '');
  expect(output).toMatch(
    /OpenTofu v1\.11[^]*terragrunt version[^]*git version[^]*OpenSSH[^]*tini[^]*no terraform[^]*no token/,
  );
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
  const lines = (await kubectl('-n', SYSTEM, 'logs', await leader()))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines).toContainEqual(
    expect.objectContaining({ level: 'info', stack: `${namespace.name}/app`, reason: 'Succeeded' }),
  );
});
