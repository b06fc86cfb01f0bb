import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RUNS } from '@terrapulse/api';
import { afterAll, expect, it } from 'vitest';
import { button, closeBrowser, linkOf, openPage, region, shows } from '../support/browser';
import { commandIn } from '../support/cli';
import { Machine } from '../support/machine';
import { expectReadable } from '../support/page-checks';
import { conditionOf, list, running, stackManifest, waitForFile } from '../support/stacks';
import { until } from '../support/wait';

afterAll(closeBrowser);

const each = <T>(names: string[], act: (name: string) => Promise<T>) => Promise.all(names.map(act));
const planOf = (machine: Machine, name: string, other?: string) =>
  until(async () => {
    const id = (await machine.stack(name))?.status?.pendingPlan?.id;
    return id !== other && id;
  });
const approveCommandIn = (stdout: string, title: string) => commandIn(stdout.slice(stdout.indexOf(title)), 'approve');

it('applies a tag of a shared module with two commands, and again in Chromium', { timeout: 240_000 }, async () => {
  const machine = new Machine();
  const names = ['a', 'b', 'c', 'odd'];
  const tag = (tags: string) =>
    machine.write(
      'repo/modules/thing/main.tf',
      `variable "name" {}\nresource "terraform_data" "thing" {\n input = { tags = { ${tags} } }\n}`,
    );
  const root = (name: string, more = '') =>
    machine.write(`repo/${name}/main.tf`, `module "m" {\n source = "../modules/thing"\n name = "${name}"\n}\n${more}`);
  const stack = (name: string, spec: object = {}) => {
    const manifest = stackManifest(name, {
      source: { directory: join(machine.dir, 'repo') },
      path: name,
      watchPaths: [name, 'modules'],
      ...spec,
    });
    return { ...manifest, metadata: { name, labels: { tier: name === 'odd' ? 'other' : 'app' } } };
  };
  const tagsOf = async (name: string) =>
    (await machine.state(name)).resources.find((one: any) => one.name === 'thing').instances[0].attributes.input.value
      .tags;
  tag('env = "prod"');
  for (const name of names) root(name, name === 'odd' ? 'resource "terraform_data" "database" {}' : '');
  expect((await machine.once(list(...names.map((name) => stack(name))), '--yes')).code).toBe(0);
  tag('env = "prod", team = "team-${var.name}"');
  root('odd');
  const server = await machine.serve();
  await each(names, (name) => planOf(machine, name));

  const { stdout } = await machine.cli('review');
  expect(stdout.match(/(?<=^group-\w+: ).*/gm)).toEqual([
    '1 plan: 1 to update, 1 to delete (destructive)',
    '3 plans, each with 1 to update',
  ]);
  expect(stdout).toContain('terraform_data.database will be destroyed');
  expect(stdout).toMatch(/thing: \+ input\.tags\.team\n +a: "team-a"\n +b: "team-b"\n +c: "team-c"\n/);
  expect((await machine.cli('review', '-l', 'tier=app')).stdout).toContain('3 plans waiting, in 1 group.');
  // Without the saved listing, as on a colleague's machine, the group is found again by its id.
  rmSync(join(machine.dir, '.cache/terrapulse/reviews'), { recursive: true });
  const approved = await machine.cli(...approveCommandIn(stdout, '3 plans'), '-y', '--wait');
  expect(approved).toMatchObject({ code: 0, stdout: expect.stringContaining('Wave 1: a\n  Wave 2: b, c\n') });
  expect(await each(names, async (name) => (await tagsOf(name)).team)).toEqual([
    'team-a',
    'team-b',
    'team-c',
    undefined,
  ]);

  const oddPlan = await planOf(machine, 'odd');
  tag('env = "prod", team = "team-${var.name}", owner = "<b>${var.name}</b>"');
  const [, replaced] = await each(names, (name) => planOf(machine, name, oddPlan));
  const page = await openPage(await linkOf(server));
  await page.getByRole('link', { name: 'Review' }).click();
  const group = region(page, '3 plans, each with 1 to update');
  await shows(group.getByRole('table', { name: /input\.tags\.owner/ }), '"<b>c</b>"');
  await shows(page.getByRole('region').first(), 'terraform_data.database will be destroyed');
  await expectReadable(page, 'review');
  root('b', '# edited');
  await planOf(machine, 'b', replaced);
  await button(page, 'Approve 3 plans').click();
  await button(page, 'Apply 3 plans').click();
  await shows(group.getByRole('status'), /Not approved: default\/b\. It was replaced after the listing/);
  await each(['a', 'c'], (name) => machine.reaches(name, 'Succeeded'));
  expect(await each(names, async (name) => (await tagsOf(name)).owner)).toEqual([
    '<b>a</b>',
    undefined,
    '<b>c</b>',
    undefined,
  ]);
  await button(page, 'List again').click();
  await shows(region(page, '1 plan: 1 to update'), 'default/b');
});

it('keeps the order of waves across a restart, and stops them at a failure', { timeout: 240_000 }, async () => {
  const machine = new Machine();
  const names = ['a', 'b', 'c', 'd'];
  const module = (name: string) => {
    const command = `cd ${machine.dir}; echo ${name} >> started; ${waitForFile(join(machine.dir, 'gate'))}; test ! -e fail`;
    return `resource "terraform_data" "x" {\n provisioner "local-exec" { command = "${command}" }\n}`;
  };
  const stack = (name: string, more = '') =>
    stackManifest(name, { source: { inline: { 'main.tf': module(name) + more } } });
  const started = () => machine.read('started').split('\n').filter(Boolean);
  const server = await machine.serve(
    list(
      ...names.map((name) => stack(name)),
      stackManifest('later', { ...stack('later').spec, dependsOn: [{ name: 'a' }] }),
    ),
  );
  await each(names, (name) => planOf(machine, name));
  const first = (await machine.cli('review')).stdout;
  expect(first).toContain('review again after the apply: default/later.');
  machine.write('fail', '');
  const waiting = machine.start(...approveCommandIn(first, '4 plans'), '--wait');
  await until(() => started().length > 0);
  await until(async () => (await machine.stack('d')).status.account.reason === 'AwaitingWave');
  expect((await machine.cli('why', 'd')).stdout).toContain(
    'approved by tester for wave 2, and applies after default/a-1',
  );
  server.child.kill('SIGKILL');
  await server.finished;
  await machine.serve();
  machine.write('gate', '');
  expect(await waiting.finished).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/d {2}Not applied: Run default\/a-1 failed with ApplyFailed[^]*Applied 0 of 4/),
  });
  await planOf(machine, 'd');
  expect(await machine.cli('wait', 'd')).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('the waves stopped before its turn: Run default/a-1 failed'),
  });
  expect(started()).toEqual(['a']);

  rmSync(join(machine.dir, 'fail'));
  const second = (await machine.cli('review')).stdout;
  expect(second).toContain('An earlier approval stopped: Run default/a-1 failed with ApplyFailed.');
  const again = approveCommandIn(second, '3 plans');
  const replaced = await planOf(machine, 'c');
  await machine.apply(stack('c', '\n# edited'));
  await planOf(machine, 'c', replaced);

  // A listing that was edited on disk does not match its id. The group no longer exists either, so nothing is approved.
  const folder = join(machine.dir, '.cache/terrapulse/reviews');
  const file = readdirSync(folder).find((name) => name.startsWith(again[2]!))!;
  const listing = machine.read(`.cache/terrapulse/reviews/${file}`);
  writeFileSync(join(folder, file), JSON.stringify(JSON.parse(listing).slice(0, 1)));
  expect(await machine.cli(...again)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('nothing was approved'),
  });
  writeFileSync(join(folder, file), listing);

  expect(await machine.cli(...again, '--wait')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/Not approved: \S+ of c\. It was replaced after the listing[^]*Applied 2 of 3/),
  });
  expect(started()).toEqual(['a', 'b', 'd']);
  expect(conditionOf(await machine.stack('d')).status).toBe('True');
  const runsOfC = (await machine.store.list(RUNS)).filter(({ spec }) => spec.stack === 'c');
  expect(runsOfC.map(({ status }) => status?.phase).sort()).toEqual(['AwaitingApproval', 'Superseded']);
});

it('begins no other apply of a wave once one has failed', async () => {
  const machine = new Machine();
  const names = ['a', 'b', 'c', 'd'];
  const command = `cd ${machine.dir}; echo $TERRAPULSE_STACK >> started; test $TERRAPULSE_STACK = a`;
  const source = { inline: { 'main.tf': running(command) } };
  await machine.serve(list(...names.map((name) => stackManifest(name, { source }))), '--max-runners', '1');
  await each(names, (name) => planOf(machine, name));
  const approved = await machine.cli(...approveCommandIn((await machine.cli('review')).stdout, '4 plans'), '--wait');
  expect(approved).toMatchObject({ code: 1, stdout: expect.stringContaining('Applied 1 of 4') });
  expect(machine.read('started')).toMatch(/^a\n[bcd]\n$/);
  expect((await machine.cli('review')).stdout).toMatch(
    /2 plans[^]*An earlier approval stopped: Run default\/[bcd]-1 failed/,
  );
});
