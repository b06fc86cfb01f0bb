import { dirname, join } from 'node:path';
import { SECRETS } from '@terrapulse/platform';
import { CLI, ROOT, which } from '@terrapulse/tools';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { launch } from '../support/cli';
import { Machine } from '../support/machine';
import { autoStack, stackManifest, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

describe('the quickstart', () => {
  it('is applied, prints plain progress and outputs, and keeps serving metrics and probes', async () => {
    const machine = new Machine();
    const { seen, child, finished } = machine.start(
      'serve',
      '-f',
      join(ROOT, 'docs/examples/quickstart'),
      '--listen',
      '127.0.0.1:0',
    );
    await until(() => seen.stdout.includes('Watching for changes'));
    expect(seen.stdout).toMatch(/3 to create[^]*terraform_data\.greeting: created[^]*greeting = "Hello, world!"/);
    expect(seen.stdout).not.toContain('\x1b');

    const url = /(http:\S+)\/metrics/.exec(seen.stdout)![1];
    const metrics = await (await fetch(`${url}/metrics`)).text();
    for (const line of [
      'runs_total{outcome="Succeeded",reason="None"} 1',
      'handshakes_total{result="welcomed"} 1',
      'handshakes_total{result="tls_failed"} 0',
      'stacks{ready="True",reason="Succeeded"} 1',
    ]) {
      expect(metrics).toContain(`terrapulse_${line}`);
    }
    expect(
      metrics.split('\n').filter((line) => !/^(#|terrapulse_|$)/.test(line) || line.includes('quickstart')),
    ).toEqual([]);
    expect(
      await Promise.all(['healthz', 'readyz', 'nope'].map(async (path) => (await fetch(`${url}/${path}`)).status)),
    ).toEqual([200, 200, 404]);
    expect(
      machine
        .read('.terrapulse/serve.log')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line).reason),
    ).toContain('Succeeded');

    expect((await machine.cli('serve')).stderr).toContain('Another `terrapulse serve` is using');
    child.kill('SIGINT');
    expect((await finished).code).toBe(0);
  });

  it('says what to install when there is neither an engine nor micromamba', async () => {
    const machine = new Machine();
    const env = { PATH: dirname(machine.write('bin/empty', '')), HOME: machine.dir };
    const { code, stderr } = await launch(process.execPath, [join(ROOT, 'tools/run.mjs'), 'start', '--once'], { env })
      .finished;
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/OpenTofu +https[^]*Terraform +https[^]*micromamba +https/),
    ]);
  });
});

it.skipIf(process.platform !== 'linux' || !which('script'))(
  'shows live progress on a terminal, and asks before it applies',
  async () => {
    const machine = new Machine();
    machine.write('infra/main.tf', TRIVIAL);
    const command = `stty cols 100 rows 30; ${process.execPath} ${CLI} serve -f infra --once`;
    const { child, seen, finished } = launch('script', ['-qec', command, '/dev/null'], {
      cwd: machine.dir,
      env: { ...machine.env, TERM: 'xterm' },
    });
    await until(() => /will be created[^]*Apply plan-\w+ to Stack default\/infra\? \[y\/N\]/.test(seen.stdout));
    expect(await machine.state('infra')).toBeUndefined();
    child.stdin.write('y\n');
    expect((await finished).code).toBe(0);
    expect(seen.stdout).toMatch(/[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]/);
    expect((await machine.state('infra')).resources).toHaveLength(1);
  },
);

it('lists, prints and watches objects, and applies what it printed', async () => {
  const machine = new Machine();
  await machine.once({
    kind: 'List',
    items: [autoStack('app', TRIVIAL), { ...autoStack('db', TRIVIAL), metadata: { name: 'db', namespace: 'team' } }],
  });
  expect((await machine.cli('get', 'stacks')).stdout).toMatch(
    /^NAME +READY +REASON +RUN +AGE +MESSAGE\napp +True +Succeeded +app-1 .*\n$/,
  );
  expect((await machine.cli('get', 'runs', '-A')).stdout).toMatch(/\nteam +db-1 +db +Succeeded +Created/);
  expect(JSON.parse((await machine.cli('get', 'stacks', '-n', 'team', '-o', 'json')).stdout)).toMatchObject({
    kind: 'List',
    items: [{ metadata: { name: 'db' } }],
  });
  const yaml = (await machine.cli('get', 'stack', 'app', '-o', 'yaml')).stdout;
  expect(parse(yaml)).toEqual(await machine.stack('app'));

  const watch = machine.start('get', 'stacks', '-w');
  await until(() => watch.seen.stdout.includes('app'));
  expect((await machine.cli('apply', '-f', machine.write('again.yaml', yaml))).stdout).toContain(
    'Stack default/app unchanged',
  );
  await machine.apply(autoStack('third', TRIVIAL));
  await until(() => watch.seen.stdout.includes('third'));
});

it('lists, explains, completes and deletes Policies and Notifiers', async () => {
  const machine = new Machine();
  const named = { apiVersion: 'terrapulse.dev/v1alpha1', metadata: { name: 'team' } };
  const items = [
    { ...named, kind: 'Policy', spec: { protect: ['*'] } },
    { ...named, kind: 'Notifier', spec: { format: 'Teams', secretRef: { name: 'hook' } } },
  ];
  await machine.apply({ kind: 'List', items });
  const said = async (...args: string[]) => (await machine.cli(...args)).stdout;
  expect(await said('get', 'policies')).toMatch(/^NAME +READY +REASON +STACKS +AGE +MESSAGE\nteam /);
  expect(await said('get', 'notifier', 'team')).toMatch(/\nteam +Teams /);
  expect(await said('why', 'team')).toContain('Policy default/team');
  expect(await said('why', 'notifier/team')).toContain('Notifier default/team');
  expect(await said('__complete', '--', 'delete', 'notifier', 't')).toBe('team\n');
  expect(await said('delete', 'policy', 'team', '--yes')).toContain('Deleted Policy default/team');
  expect(await said('why', 'team')).toContain('Notifier default/team');
  await said('delete', 'notifiers', 'team', '--yes');
  expect((await machine.cli('why', 'team')).code).toBe(1);
});

it('names the cause of each mistake in a command or a manifest', async () => {
  const machine = new Machine();
  const mistake = async (...args: string[]) => {
    const { code, stderr } = await machine.cli(...args);
    expect(code).toBe(1);
    return stderr;
  };
  expect(await mistake('get', 'stacks')).toContain('holds no Terrapulse data, and there is no kubeconfig');
  const items = [autoStack('good', TRIVIAL), stackManifest('bad', { source: { inline: {} }, aproval: {} })];
  expect(await mistake('apply', '-f', machine.write('two.json', { kind: 'List', items }))).toMatch(
    /Nothing was applied.*\n.*two\.json:1: spec\.aproval: is not a field; did you mean "approval"/,
  );
  expect(await machine.stack('good')).toBeUndefined();
  await machine.apply(autoStack('good', TRIVIAL));
  expect(await mistake('apply', '-f', 'nope.yaml')).toContain('nope.yaml: no such file or folder');
  expect(await mistake('get', 'stakcs')).toContain('Did you mean "stacks"?');
  expect(await mistake('outputs', 'god')).toContain('Did you mean "good"?');
  expect(await mistake('outputs', 'good')).toContain('has no outputs yet');
  expect(await mistake('logs', 'good')).toContain('has no Run yet');
  expect(await mistake('serve', '--listen', 'nine')).toContain('Give a host and a port');
  expect(await mistake('get', 'stacks', '--kubeconfig', 'nope')).toContain('Cannot read the kubeconfig nope');
});

it("strips a module's terminal escape codes from the CLI's output", async () => {
  const machine = new Machine();
  const { stdout } = await machine.once(
    autoStack(
      'app',
      `resource "terraform_data" "a" {\n provisioner "local-exec" { command = "printf '\\\\033[2Jwiped\\\\007'; false" }\n}`,
    ),
  );
  for (const text of [stdout, (await machine.cli('logs', 'app')).stdout])
    expect([text.includes('wiped'), /\p{Cc}/u.test(text.replaceAll('\n', ''))]).toEqual([true, false]);
});

it('recreates and renames the outputs Secret, and never overwrites a Secret that the Stack did not create', async () => {
  const machine = new Machine();
  const stack = (name: string) =>
    autoStack('app', 'output "text" { value = "é" }\noutput "list" { value = [1, "b"] }', {
      outputs: { secret: { name } },
    });
  const data = async (name: string) => {
    const secret = await machine.store.get(SECRETS, { namespace: 'default', name });
    return (
      secret &&
      Object.fromEntries(
        Object.entries(secret.data ?? {}).map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]),
      )
    );
  };
  const expected = { text: 'é', list: '[1,"b"]', list__type: '["tuple",["number","string"]]' };
  await machine.serve(stack('out'));
  await machine.reaches('app', 'Succeeded');
  expect(await data('out')).toEqual(expected);

  await machine.store.delete(SECRETS, { namespace: 'default', name: 'out' });
  expect(await until(() => data('out'))).toEqual(expected);
  await machine.apply(stack('renamed'), '--wait');
  expect([await data('out'), await data('renamed'), await machine.runNames()]).toEqual([
    undefined,
    expected,
    ['app-1'],
  ]);

  const state = await machine.state('app');
  const { code, stdout } = await machine.apply(stack('tfstate-default-app'), '--wait');
  expect([code, stdout, await machine.state('app')]).toEqual([
    1,
    expect.stringContaining('was not made by this Stack'),
    state,
  ]);
});

it('refuses pod settings on the local platform, where they would do nothing', async () => {
  const { code, stderr } = await new Machine().once(
    autoStack('app', TRIVIAL, { runner: { serviceAccountName: 'deployer' } }),
  );
  expect([code, stderr]).toEqual([1, expect.stringContaining('spec.runner describes a pod')]);
});

it('explains a failure on one screen with `why`, and checks the local platform with `doctor`', async () => {
  const machine = new Machine();
  await machine.serve(autoStack('app', '\nresource "terraform_data" "a" { colour = 1 }'));
  await machine.reaches('app', 'PlanFailed');
  const screen =
    /^Stack default\/app: PlanFailed in stage plan\n\nCause +main\.tf:2: .*\nEvidence .*colour.*\nFix .*\nNext +Nothing, until.*\nRun +app-1, Failed.*\nTimeline +\S+ +admit[^]*plan .*failed\n$/;
  expect((await machine.cli('why', 'app')).stdout).toMatch(screen);
  expect((await machine.cli('why', 'app-1')).stdout).toContain('Run default/app-1: PlanFailed');
  const { code, stdout } = await machine.cli('doctor');
  expect([code, stdout]).toEqual([0, expect.stringMatching(/went through every stage[^]*apply/)]);
  await until(async () => (await machine.store.list(SECRETS, { namespace: 'default' })).length === 0);
});

it('applies an edit to a served manifest, and reports an invalid edit without stopping', async () => {
  const machine = new Machine();
  const stack = (v: string) => autoStack('app', 'variable "v" {}\noutput "v" { value = var.v }', { vars: { v } });
  const { seen } = await machine.serve(stack('world'));
  await until(() => seen.stdout.includes('v = "world"'));
  machine.write('stack.json', { ...stack('x'), spek: {} });
  await until(() => seen.stdout.includes('did you mean "spec"?'));
  machine.write('stack.json', stack('moon'));
  await until(() => seen.stdout.includes('v = "moon"'));
});

it('prints hints with the flags of the platform in use, and names spec.vars for a missing variable', async () => {
  const machine = new Machine();
  const waiting = stackManifest('app', { source: { inline: { 'main.tf': TRIVIAL } } });
  expect((await machine.once(waiting)).stdout).toContain('`terrapulse approve app --local`');
  expect((await machine.once(waiting, '--data-dir', 'my data')).stdout).toContain(
    "`terrapulse approve app --data-dir 'my data'`",
  );
  expect((await machine.once(autoStack('app', 'variable "v" {}'))).stdout).toMatch(/Fix: .*spec\.vars/);
  const { stdout } = await machine.once(autoStack('app', 'resource "terraform_data" "a" {\n input = \n}'));
  expect(stdout).toMatch(/InitFailed \(init\): main\.tf:2: /);
  expect(stdout).not.toMatch(/\[reset\]|1 more/);
});

it('tells a user of `apply --wait` that no control plane is running', async () => {
  const machine = new Machine();
  const { seen } = machine.start('apply', '--wait', '-f', machine.write('s.json', autoStack('app', TRIVIAL)));
  expect(await until(() => /No control plane .*/.exec(seen.stdout)?.[0])).toContain('terrapulse serve');
});
