import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { engines, Machine } from '../support/machine';
import { autoStack, names, TRIVIAL, waitForFile } from '../support/stacks';
import { createdRun, ended, heldAfter, historyOf, killRunner, state } from '../support/state-commands';
import { until } from '../support/wait';

const PASSWORD = 'correct-horse-battery';

/** Each resource notes in the file `touched` when it is created or destroyed. */
const resource = (machine: Machine, name: string, body = '') => `
  resource "terraform_data" "${name}" {
    ${body}
    provisioner "local-exec" { command = "echo created >> ${machine.dir}/touched" }
    provisioner "local-exec" {
      when    = destroy
      command = "echo destroyed >> ${machine.dir}/touched"
    }
  }`;

it('reads and edits Managed state, and touches no resource although the Stack is Auto', async () => {
  const machine = new Machine();
  const variable = 'variable "password" { sensitive = true }';
  const module = [variable, resource(machine, 'db', 'input = var.password'), resource(machine, 'web', 'count = 2')];
  await machine.serve(autoStack('app', module.join('\n'), { workspace: 'prod', vars: { password: PASSWORD } }));
  await machine.reaches('app', 'Succeeded');
  const pull = async (...flags: string[]) => (await state(machine, 0, 'pull', 'app', ...flags)).stdout;
  const original = await pull();

  // `output` is a copy of the sensitive `input`, which the engine itself prints.
  const shown = await state(machine, 0, 'show', 'app', 'terraform_data.db');
  expect(shown.stdout).toMatch(/^# terraform_data.db:\n[^]* output += /);
  expect(shown.stdout).not.toContain(PASSWORD);

  const typo = await state(machine, 1, 'rm', 'app', 'terraform_data.db', 'terraform_data.wbe', '--approve');
  expect(typo.stdout).toMatch(/StateCommandFailed.*no resource terraform_data.wbe/);
  const listed = await (await machine.fix(createdRun(typo))).run('terrapulse state list');
  expect(listed.stdout).toBe('terraform_data.db\nterraform_data.web[0]\nterraform_data.web[1]\n');

  const asked = await state(machine, 2, 'mv', 'app', 'terraform_data.web', 'terraform_data.site', '-y');
  const run = createdRun(asked);
  expect(asked.stdout).toContain('  - terraform_data.web[1]\n  + terraform_data.site[0]');
  expect((await state(machine, 0, 'list', 'app', 'terraform_data.web[1]')).stdout).toBe('terraform_data.web[1]\n');
  expect((await state(machine, 1, 'rm', 'app', 'terraform_data.db')).stderr).toContain(`${run} is waiting`);
  expect(await pull()).toBe(original);

  await machine.cli('approve', run);
  expect((await heldAfter(machine, run)).changes).toMatchObject({ create: 2, delete: 2 });
  expect(names(JSON.parse(await pull()))).toEqual(['db', 'site']);
  const entry = (await historyOf(machine)).at(-1);
  expect(entry).toMatchObject({ action: 'state mv', outcome: 'Succeeded', run, changes: { move: 2 } });
  expect(entry.by).toBe((await machine.run(run)).spec.approval.approver);
  expect(await pull('--id', entry.versionBefore)).toBe(original);

  await state(machine, 0, 'rollback', 'app');
  await machine.reaches('app', 'Succeeded');
  expect(await pull()).toBe(original);
  expect(machine.read('touched')).toBe('created\n'.repeat(3));
});

it('imports into a Stack that has no state yet, and a read leaves its waiting plan alone', async () => {
  const machine = new Machine();
  const spec = { approval: { mode: 'Manual' }, engine: { name: 'terraform' } };
  await machine.serve(autoStack('app', TRIVIAL, spec));
  const { id } = await until(async () => (await machine.stack('app')).status.pendingPlan);
  expect(await state(machine, 0, 'list', 'app')).toMatchObject({ stdout: '' });
  expect((await machine.stack('app')).status.pendingPlan.id).toBe(id);

  const refused = async (...args: string[]) => (await state(machine, 1, ...args)).stderr;
  expect(await refused('import', 'app', 'random_password.db', PASSWORD)).toContain('is a secret');
  expect(await refused('rm', 'app', '--', '-state=other')).toContain('must be the address of a resource');
  expect(await machine.runNames()).toHaveLength(2);

  const imported = await state(machine, 0, 'import', 'app', 'terraform_data.a', 'made-by-hand', '--approve');
  expect(imported.stdout).toMatch(/id += "made-by-hand"/);
  await machine.reaches('app', 'Succeeded');
  expect((await machine.state('app')).resources[0].instances[0].attributes.id).toBe('made-by-hand');
  expect(await refused('show', 'app', 'terraform_data.b')).toMatch(/terraform_data.b.*No instance found/);
});

it('makes no edit if there is no room to keep the version before it', async () => {
  const machine = new Machine();
  await machine.serve(autoStack('app', TRIVIAL), '--limit', 'historyBytes=100');
  await machine.reaches('app', 'Succeeded');
  const { stdout } = await state(machine, 1, 'rm', 'app', 'terraform_data.a', '--approve');
  expect(stdout).toMatch(/LimitExceeded.*no room to keep the state/);
  expect(names(await machine.state('app'))).toEqual(['a']);
});

it('leaves the state whole and unlocked when the runner is killed in an edit, and finishes one when the control plane is', async () => {
  const machine = new Machine();
  const [armed, open] = [join(machine.dir, 'armed'), join(machine.dir, 'open')];
  // The runner that writes an edit runs `init` first, and by then the Run has the lock.
  const wrapper = `#!/bin/sh
    if [ "$1" = init ] && rm ${armed} 2>/dev/null; then echo yes > ${machine.dir}/blocked; ${waitForFile(open)}; fi
    exec ${engines.bin}/tofu "$@"`;
  chmodSync(machine.write('bin/tofu', wrapper), 0o755);
  machine.env['PATH'] = `${machine.dir}/bin:${machine.env['PATH']}`;
  const server = await machine.serve(autoStack('app', TRIVIAL));
  await machine.reaches('app', 'Succeeded');
  const original = await machine.state('app');
  const blockedEdit = async () => {
    const run = createdRun(await state(machine, 2, 'rm', 'app', 'terraform_data.a'));
    rmSync(join(machine.dir, 'blocked'), { force: true });
    machine.write('armed', '');
    await machine.cli('approve', run);
    await until(() => machine.read('blocked'));
    expect((await machine.lockHolder('app'))?.who).toContain(run);
    return run;
  };

  const killed = await blockedEdit();
  await killRunner(machine, killed);
  expect((await ended(machine, killed)).failure.evidence.join()).toContain('written whole or not at all');
  await machine.reaches('app', 'Succeeded');
  expect({ state: await machine.state('app'), lock: await machine.lockHolder('app') }).toEqual({ state: original });

  const finished = await blockedEdit();
  server.child.kill('SIGKILL');
  await server.finished;
  machine.write('open', '');
  await machine.serve();
  expect((await heldAfter(machine, finished)).changes.create).toBe(1);
  expect(names(await machine.state('app'))).toEqual([]);
  const edits = (await historyOf(machine)).filter(({ action }) => action === 'state rm');
  expect(edits.map(({ outcome }) => outcome)).toEqual(['Failed', 'Succeeded']);
});
