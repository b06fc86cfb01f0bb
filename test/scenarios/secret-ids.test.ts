import { join } from 'node:path';
import { expect, it } from 'vitest';
import { Machine } from '../support/machine';
import { onlooker } from '../support/onlooker';
import { autoStack } from '../support/stacks';
import { until } from '../support/wait';

it('shows no id that contains a password which the same apply made, also when that apply is killed', async () => {
  const machine = new Machine();
  const module = `
    resource "random_password" "db" {
      length  = 24
      special = false
    }
    resource "random_pet" "named" { prefix = random_password.db.result }
    resource "random_pet" "copy" { prefix = random_pet.named.id }
    resource "random_pet" "plain" {
      prefix     = "plain"
      depends_on = [random_pet.copy]
    }
    resource "terraform_data" "last" {
      depends_on = [random_pet.plain]
      provisioner "local-exec" {
        command = "printf %s \${random_password.db.result} > ${join(machine.dir, 'password')}; sleep 600"
      }
    }`;
  const look = onlooker(machine, await machine.serve(autoStack('app', module)));
  const password = await until(() => machine.read('password'));
  await until(async () => (await machine.cli('logs', 'app-1')).stdout.includes('terraform_data.last: Creating'));
  const { name } = (await machine.run('app-1')).status.runner;
  process.kill(-Number(machine.read(`.terrapulse/runners/default_${name}/engine.pid`)), 'SIGKILL');
  await machine.reaches('app', 'ApplyOutcomeUnknown');

  const { stdout: log } = await machine.cli('logs', 'app-1');
  expect(log).toMatch(/random_pet\.named: Creation complete .*\[id=\*\*\*\]/);
  expect(log).toMatch(/random_pet\.plain: Creation complete .*\[id=plain-/);
  const { stdout, stderr } = await machine.cli('recover', 'app', '--yes');
  expect(stdout).toContain('random_pet.named');
  expect(JSON.stringify([stdout, stderr, await look()])).not.toContain(password);
});
