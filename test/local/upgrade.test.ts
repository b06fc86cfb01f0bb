import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '@terrapulse/tools';
import Database from 'libsql';
import { expect, it } from 'vitest';
import { Machine } from '../support/machine';
import { conditionOf, names } from '../support/stacks';

it('takes over what the first release stored: it plans nothing, reads all of it, and destroys from the kept copy', async () => {
  const machine = new Machine();
  mkdirSync(machine.dataDir);
  const database = new Database(join(machine.dataDir, 'terrapulse.db'));
  database.exec(readFileSync(join(ROOT, 'test/fixtures/first-release.sql'), 'utf8'));
  database.close();
  const since = conditionOf(await machine.stack('app')).lastTransitionTime;

  await machine.serve();
  expect((await machine.cli('wait', 'app')).stdout).toContain('v = "first"');
  expect([await machine.runNames(), conditionOf(await machine.stack('app')).lastTransitionTime]).toEqual([
    ['app-1'],
    since,
  ]);
  expect((await machine.cli('plan', 'app')).stdout).toContain('terraform_data.a will be created');
  expect((await machine.cli('delete', 'stack', 'app')).stdout).toContain('terraform_data.a: deleted');
  expect(names(await machine.state('app'))).toEqual([]);
});
