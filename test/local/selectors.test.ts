import { spawnSync } from 'node:child_process';
import { RUNS, STACKS } from '@terrapulse/api';
import { CLI } from '@terrapulse/tools';
import { expect, it } from 'vitest';
import { launch } from '../support/cli';
import { Machine } from '../support/machine';
import { autoStack, list, nameOf, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

const hasScript = process.platform === 'linux' && spawnSync('script', ['--version']).status === 0;

const labelled = (name: string, env: string, { namespace = 'default', spec = {} } = {}) => ({
  ...autoStack(name, TRIVIAL, spec),
  metadata: { name, namespace, labels: { env } },
});

const onTerminal = (machine: Machine, command: string) =>
  launch('script', ['-qec', `stty cols 60 rows 30; ${process.execPath} ${CLI} ${command}`, '/dev/null'], {
    cwd: machine.dir,
    env: machine.env,
  });

/** Stores Stacks that have one new Run each. No control plane runs, so nothing changes unless the test changes it. */
async function withRuns(...stacks: ReturnType<typeof labelled>[]) {
  const machine = new Machine();
  await machine.apply(list(...stacks), '--local');
  const addRun = (stack: string, name: string, namespace = 'default') =>
    machine.store.create(RUNS, { metadata: { namespace, name }, spec: { stack } });
  for (const { metadata } of stacks) await addRun(metadata.name, `${metadata.name}-1`, metadata.namespace);
  const cancelled = async () => (await machine.store.list(RUNS)).filter(({ spec }) => spec.cancel).map(nameOf);
  return { machine, addRun, cancelled };
}

it('waits for the selected Stacks only, and fails if there is none', async () => {
  const machine = new Machine();
  const manual = labelled('db', 'prod', { namespace: 'team', spec: { approval: {} } });
  await machine.once(list(labelled('app', 'prod'), manual, labelled('broken', 'dev', { spec: { path: 'nope' } })));
  const [here, everywhere, broken, none, empty] = await Promise.all(
    [['env=prod'], ['env=prod', '-A'], ['env'], ['env=prd'], ['']].map((flags) => machine.cli('wait', '-l', ...flags)),
  );
  expect({ here, everywhere, broken, none, empty }).toMatchObject({
    here: { code: 0 },
    everywhere: { code: 2 },
    broken: { code: 1, stdout: expect.stringContaining('PathNotFound') },
    none: { code: 1, stderr: expect.stringMatching(/No Stack in namespace default .* matches env=prd/) },
    empty: { code: 1, stderr: expect.stringContaining('selector is empty') },
  });
});

it("lists, watches and cancels Runs by their Stack's labels", async () => {
  const { machine, addRun, cancelled } = await withRuns(
    labelled('app', 'prod'),
    labelled('web', 'dev'),
    labelled('db', 'prod', { namespace: 'team' }),
  );
  const watch = machine.start('get', 'runs', '-l', 'env=prod', '-w');
  const [stacks, runs, twice, empty] = await Promise.all([
    machine.cli('get', 'stacks', '-l', 'env!=prod'),
    machine.cli('get', 'runs', '-l', 'env=prod', '-A', '-o', 'json'),
    machine.cli('cancel', '-l', 'env=dev', '-l', 'env=prod'),
    machine.cli('cancel', '-l', '', '-A'),
  ]);
  expect(stacks.stdout).toMatch(/^NAME .*\nweb .*\n$/);
  expect(JSON.parse(runs.stdout).items.map(nameOf)).toEqual(['app-1', 'db-1']);
  expect({ twice: twice.code, empty: empty.code }).toEqual({ twice: 1, empty: 1 });

  await until(() => watch.seen.stdout.includes('app-1'));
  await addRun('web', 'web-2');
  await addRun('app', 'app-2');
  await until(() => watch.seen.stdout.includes('app-2'));
  expect(watch.seen.stdout).not.toContain('web');

  expect(await machine.cli('cancel', '-l', 'env=prod', '-A')).toMatchObject({ code: 0 });
  expect(await cancelled()).toEqual(['app-1', 'app-2', 'db-1']);

  const web = await machine.stack('web');
  await machine.store.update(STACKS, { ...web, metadata: { ...web.metadata, labels: { env: 'prod' } } });
  await until(() => watch.seen.stdout.includes('web-2'));
});

it.skipIf(!hasScript)('asks before it cancels, and goes past a Run that ended meanwhile', async () => {
  const { machine, cancelled } = await withRuns(labelled('app', 'prod'), labelled('db', 'prod'));
  const { child, seen, finished } = onTerminal(machine, 'cancel -l env=prod');
  await until(() => /default\/app-1[^]*default\/db-1[^]*Cancel these 2 Runs/.test(seen.stdout));
  expect(await cancelled()).toEqual([]);
  await machine.store.updateStatus(RUNS, { ...(await machine.run('app-1')), status: { phase: 'Succeeded' } });
  child.stdin.write('y\n');
  expect(await finished).toMatchObject({ code: 0, stdout: expect.stringContaining('has already ended: Succeeded') });
  expect(await cancelled()).toEqual(['db-1']);
});

it.skipIf(!hasScript)("clips rows to a terminal's width, except with -o wide or in a pipe", async () => {
  const { machine } = await withRuns(labelled('app', 'prod'));
  const [clipped, wide, piped] = await Promise.all(
    [
      onTerminal(machine, 'get stacks').finished,
      onTerminal(machine, 'get stacks -o wide').finished,
      machine.cli('get', 'stacks'),
    ].map(async (result) => /^app .*/m.exec((await result).stdout)![0]),
  );
  expect(clipped).toMatch(/^.{59}…$/);
  for (const row of [wide, piped]) expect(row).toMatch(/^[^…]{61,}$/);
});
