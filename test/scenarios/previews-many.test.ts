import { STACKS } from '@terrapulse/api';
import { expect, it, onTestFinished } from 'vitest';
import { Gitea } from '../support/gitea';
import { Machine } from '../support/machine';
import { conditionOf, poolManifest } from '../support/stacks';
import { siteOn, Team } from '../support/team';
import { until } from '../support/wait';

it('reports on 100 Stacks in one comment and at most 15 writes, across a restart', { timeout: 900_000 }, async () => {
  const gitea = await Gitea.start();
  onTestFinished(() => gitea.stop());
  const machine = new Machine();
  const flags = ['--max-runners', '3'];
  const server = await machine.serve(undefined, ...flags);
  const team = await Team.create(siteOn(machine), gitea, { 'app/main.tf': 'locals { empty = true }\n' });
  const names = Array.from({ length: 100 }, (_, index) => `app-${index}`);
  await team.site.apply(
    poolManifest({ minIdle: 1, maxRunners: 3, maxRunsPerRunner: 1000 }),
    ...names.map((name) => team.stack(name, { path: 'app', watchPaths: ['app'], planAs: { pool: 'default' } })),
  );
  const SLOW = 400_000;
  const stacks = () => machine.store.list(STACKS);
  await until(async () => (await stacks()).every((stack) => conditionOf(stack)?.status === 'True'), SLOW);

  const { number, head } = await team.open({ 'app/main.tf': 'resource "terraform_data" "tag" { input = "new" }\n' });
  await team.comment(number, 'Planning');
  server.child.kill('SIGKILL');
  await server.finished;
  await machine.serve(undefined, ...flags);
  await until(async () => (await team.repository.statuses(head)).at(-1)?.state === 'success', SLOW);
  const body = await team.comment(number, '100 to create in 100 Stacks');
  expect(body.match(/<details><summary>[^<]*/g)).toEqual([
    '<details><summary>100 plans, each with 1 to create, such as ',
  ]);

  await team.repository.review('bob', number, 'approve');
  await team.repository.merge('ann', number);
  await until(async () => !(await team.pullRequest(number)), SLOW);
  await team.comment(number, 'Merged: 100 Stacks applied.', '100 Stacks: Approved by bob');
  const writes = gitea.writesBy(team.bot);
  expect(writes.filter((write) => /^POST .*comments/.test(write))).toHaveLength(1);
  expect(writes.length, writes.join('\n')).toBeLessThanOrEqual(15);
});
