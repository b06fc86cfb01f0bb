// The life of a pull request, from opening to apply. The scenario suite runs these on the local platform, and the
// cluster suite on Kubernetes.
import { expect, type TestContext } from 'vitest';
import type { TestForge } from './forges/test-forge';
import { httpBackend } from './http-backend';
import { Team, versioned, type Site } from './team';
import { until } from './wait';

export async function appliesWhatWasReviewed(site: Site, forge: TestForge, spec: object = {}) {
  const team = await Team.create(site, forge, { 'app/main.tf': versioned('first') });
  const { repository } = team;
  await team.bringUp(team.stack('app', spec));
  const numbers: number[] = [];
  for (const method of ['merge', 'squash', 'rebase'] as const) {
    const { number, branch, head: draft } = await team.open({ 'app/main.tf': versioned(`draft of ${method}`) });
    await team.check(draft, 'success');
    // The base moves on, so that the preview is of a real merge, and a rebase makes new commits.
    await repository.push('bob', 'main', { [`notes/${method}.md`]: 'Unrelated\n' });
    const head = await repository.push('ann', branch, { 'app/main.tf': versioned(method) });
    expect(await team.check(head, 'success')).toMatchObject({
      name: 'terrapulse',
      description: '1 to replace in 1 Stack.',
    });
    const body = await team.comment(number, `-> "${method}"`, `- ${site.namespace}/app: replace terraform_data.a`);
    expect(body).not.toContain('draft of');

    await repository.review('bob', number, 'approve');
    const merged = await repository.merge('ann', number, method);
    await team.comment(number, 'Merged: 1 Stack applied.', 'Approved by bob');
    expect((await team.reaches('app', 'Succeeded')).status.lastAppliedRevision).toContain(merged);
    numbers.push(number);
  }
  await until(async () => (await team.previews()).length === 0 && !(await team.pullRequest(numbers.at(-1)!)));
  const applies = await until(async () => {
    const entries = await team.history('app');
    expect(entries).toHaveLength(4);
    return entries.filter(({ pullRequest }) => pullRequest);
  });
  expect(applies.map(({ by, outcome }) => `${outcome} ${by.replace('!', '#')}`).sort()).toEqual(
    numbers.map((number) => `Succeeded bob (review of pull request #${number})`),
  );
}

/** `host` is an address of this machine that runners can reach. */
export async function waitsForAnythingElse(site: Site, forge: TestForge, context: TestContext, host?: string) {
  const outside = await httpBackend({ host }, context.onTestFinished);
  const setOutside = (value: string) =>
    outside.states.set(
      '/app',
      JSON.stringify({ version: 4, lineage: 'x', serial: 1, outputs: { size: { type: 'string', value } } }),
    );
  const readsOutside = `
    data "terraform_remote_state" "outside" {
      backend = "http"
      config  = { address = "${outside.url}/app" }
    }
    resource "terraform_data" "sized" { input = data.terraform_remote_state.outside.outputs.size }`;
  setOutside('small');
  const names = ['drifted', 'overtaken', 'pushed', 'self'];
  const module = (name: string, version: string) => ({
    [`${name}/main.tf`]: versioned(version, name === 'drifted' ? readsOutside : ''),
  });
  const team = await Team.create(site, forge, Object.assign({}, ...names.map((name) => module(name, 'first'))));
  const { repository } = team;
  await team.bringUp(...names.map((name) => team.stack(name)));

  const drifted = await team.reviewed(module('drifted', 'second'));
  setOutside('large');
  expect(await team.refusal('drifted', await repository.merge('ann', drifted.number))).toMatchObject({
    refusal: expect.stringContaining('it differs from the preview'),
    differences: ['terraform_data.sized: only this plan would update it.'],
  });
  await team.comment(
    drifted.number,
    '1 Stack waiting for approval',
    'terraform_data.sized: only this plan would update it.',
  );

  const overtaken = await team.reviewed(module('overtaken', 'second'));
  const other = await team.open({ 'overtaken/more.tf': 'resource "terraform_data" "more" {}\n' });
  await team.check(other.head, 'success');
  expect((await team.refusal('overtaken', await repository.merge('ann', other.number))).refusal).toContain(
    'without an approval',
  );
  const both = await repository.merge('ann', overtaken.number);
  await team.comment(
    overtaken.number,
    'terraform_data.more: only this plan would create it.',
    'The source files differ.',
  );
  expect((await team.refusal('overtaken', both)).approver).toBeUndefined();

  const pushed = await team.reviewed(module('pushed', 'second'));
  await team.check(await repository.push('ann', pushed.branch, module('pushed', 'after the review')), 'success');
  expect((await team.refusal('pushed', await repository.merge('ann', pushed.number))).refusal).toContain(
    'its approver (bob) approved an earlier commit',
  );

  // A forge refuses an approval by the author. But a reviewer can push to someone else's pull request, and approve that.
  const self = await team.open(module('self', 'second'));
  await team.check(await repository.push('bob', self.branch, module('self', 'by the reviewer')), 'success');
  await expect(repository.review('ann', self.number, 'approve')).rejects.toThrow();
  await repository.review('bob', self.number, 'approve');
  expect((await team.refusal('self', await repository.merge('bob', self.number))).refusal).toContain(
    'its approver (bob) opened it or pushed to it',
  );

  for (const name of names) expect(await team.history(name), name).toHaveLength(1);
  // A person can still approve, and the pull request then reports that.
  expect(await site.cli('approve', 'drifted', '--wait')).toMatchObject({ code: 0 });
  await team.comment(drifted.number, 'Merged: 1 Stack applied.');
}
