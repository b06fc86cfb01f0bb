// What the comment says when the world moves on, before and after the merge.
import { openStates, recordRunEnd } from '@terrapulse/state';
import { afterAll, expect, it } from 'vitest';
import { Gitea } from '../support/gitea';
import { Machine } from '../support/machine';
import { running, waitForFile } from '../support/stacks';
import { siteOn, Team, versioned } from '../support/team';
import { until } from '../support/wait';

const gitea = await Gitea.start();
afterAll(() => gitea.stop());

async function served(files: Record<string, string>, spec: object = {}) {
  const machine = new Machine();
  await machine.serve();
  const team = await Team.create(siteOn(machine), gitea, files);
  await team.bringUp(team.stack('app', spec));
  return { machine, team, repository: team.repository };
}

it('keeps the outcome of its own Run when the next merge arrives during the apply', async () => {
  const { machine, team, repository } = await served({ 'app/main.tf': 'output "o" { value = 1 }' });
  const first = await team.reviewed({ 'app/slow.tf': running(waitForFile(`${machine.dir}/gate`)) });
  const second = await team.open({ 'app/more.tf': 'resource "terraform_data" "more" {}' });
  await team.check(second.head, 'success');
  await repository.merge('ann', first.number);
  await until(async () => (await team.pullRequest(first.number)).status.stacks[0].outcome?.state === 'Applying');
  await team.comment(second.number, 'The Stack has changed since this preview');
  const merged = await repository.merge('ann', second.number);
  machine.write('gate', '');
  await team.refusal('app', merged);
  await team.comment(first.number, 'Merged: 1 Stack applied.', 'Approved by bob');

  // The second pull request waits for a person, and a reviewed revert arrives before anyone approves it.
  const revert = await team.reviewed({ 'app/more.tf': null });
  await team.comment(revert.number, 'had not applied its own branch');
  await repository.merge('ann', revert.number);
  await team.comment(second.number, 'Merged: 1 Stack overtaken by a later commit.');
});

it('goes on showing a failed apply after the retry, and restores a deleted comment', async () => {
  const { team, repository } = await served({ 'app/main.tf': versioned('first') }, { retry: { interval: '1s' } });
  const { number, head } = await team.open({
    'app/main.tf': running('exit 3').replace('{', '{\n triggers_replace = 2'),
  });
  await team.check(head, 'success');
  const [{ id }] = await repository.comments(number);
  await repository.deleteComment('owner', number, id!);
  await repository.comment('ann', number, 'terrapulse apply');
  await team.comment(number, '1 to replace', 'applies a change after it is merged');
  await repository.review('bob', number, 'approve');
  await repository.merge('ann', number);
  await team.comment(number, 'Waits for a person', 'An apply failed', 'exit status 3');
});

it('says what was applied if that is not what was previewed', async () => {
  const flags = (name: string, value: boolean) => ({ [`app/${name}.tf`]: `locals { ${name} = ${value} }\n` });
  const main = 'resource "terraform_data" "a" { count = local.a || local.b ? 1 : 0 }';
  const { team, repository } = await served({ 'app/main.tf': main, ...flags('a', true), ...flags('b', true) });
  await team.site.apply(team.stack('app', { approval: { mode: 'Auto' } }));
  const [one, other] = [await team.open(flags('a', false)), await team.open(flags('b', false))];
  for (const { number } of [one, other]) await team.comment(number, 'No changes in 1 Stack');
  await repository.merge('ann', one.number);
  await team.comment(one.number, 'Nothing to apply');
  await repository.merge('ann', other.number);
  await team.comment(other.number, '| No changes | Applied: **1 to delete**, unlike the preview |');
});

it("keeps a Stack's hold when the end of its preview is recorded, as an uninstall does", async () => {
  const { machine, team } = await served({ 'app/main.tf': versioned('first') });
  const states = openStates(machine.store);
  const stack = { namespace: 'default', name: 'app' };
  const { head } = await team.open({ 'app/note.tf': '# Nothing\n' });
  await team.check(head, 'success');
  const held = await states.ledgers.change(stack, (ledger) => ({ ...ledger, hold: 'The state was rolled back.' }));
  await recordRunEnd(states, (await team.previews())[0]);
  expect((await states.ledgers.change(stack, () => undefined)).hold).toBe(held.hold);
});
