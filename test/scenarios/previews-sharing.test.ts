// Several namespaces, accounts and branches that report on one repository.
import { afterAll, expect, it } from 'vitest';
import { Gitea } from '../support/gitea';
import { Machine } from '../support/machine';
import { secret } from '../support/stacks';
import { siteOn, Team } from '../support/team';
import { until } from '../support/wait';

const gitea = await Gitea.start();
afterAll(() => gitea.stop());

/** Two root modules. A value that is not a number breaks only the second. */
const files = (value: string) => ({
  'one/main.tf': `output "o" { value = "${value}" }`,
  'two/main.tf': `output "o" { value = ${value} }`,
});

async function twoNamespaces(account?: { bot: string; access: 'read' | 'write' }) {
  const machine = new Machine();
  const server = await machine.serve();
  const team = await Team.create(siteOn(machine), gitea, files('1'));
  if (account) await team.repository.setAccess(account.bot, account.access);
  const other = team.in(siteOn(machine, 'other'), account && { ...account, token: await gitea.user(account.bot) });
  await other.site.apply(...other.secrets());
  await team.bringUp(team.stack('one'));
  const statesOf = async (commit: string) => (await team.repository.statuses(commit)).map(({ state }) => state);
  return { machine, server, team, other, statesOf };
}

it('shares one comment and check, which a namespace does not drop out of when its token fails', async () => {
  const { machine, server, team, other, statesOf } = await twoNamespaces();
  // This namespace never polls by itself, so it has to be told of what the other has seen.
  await other.bringUp(other.stack('two', { previews: { interval: '400h' } }));
  const { number, head } = await team.open(files('broken'));
  await team.check(head, 'failure');
  await team.comment(number, '`other/two` failed: PlanFailed', '| `default/one` | 1 output to change |');

  await other.site.apply(secret('forge', { token: 'expired-token' }));
  server.child.kill('SIGKILL');
  await server.finished;
  await machine.serve();
  const later = await team.open(files('2'));
  await until(async () =>
    (await team.check(later.head, 'pending')).description.includes('Namespace other cannot read'),
  );
  await until(async () => (await team.pullRequest(later.number)).status.phase === 'Planned');
  expect(await statesOf(later.head)).not.toContain('success');
  expect(await statesOf(head)).toEqual(['pending', 'failure']);
});

it('shows one diff for Stacks that do the same, with the value that differs', async () => {
  const { team, other } = await twoNamespaces();
  await other.bringUp(other.stack('two'));
  const { number, head } = await team.open(files('2'));
  await team.check(head, 'success');
  const body = await team.comment(number, '2 plans, each with 1 output to change');
  expect(body.match(/<details>/g)).toHaveLength(1);
  expect(body).toContain('Outputs: ~ o\n    default/one: "1" -> "2"\n    other/two: 1 -> 2\n');
});

it("does not let one account's success overwrite another's failure", async () => {
  const { team, other, statesOf } = await twoNamespaces({ bot: 'second-bot', access: 'write' });
  await other.bringUp(other.stack('two'));
  const { number, head } = await team.open(files('broken'));
  await team.comment(number, '1 output to change');
  await other.comment(number, 'failed: PlanFailed');
  await until(async () => (await statesOf(head)).filter((state) => state === 'failure').length === 2);
  expect(await statesOf(head)).not.toContain('success');
});

it('gives no say in the check to an account that may only read', async () => {
  const { team, other } = await twoNamespaces({ bot: 'onlooker', access: 'read' });
  await other.bringUp(other.stack('two'));
  const { head } = await team.open(files('broken'));
  await team.check(head, 'success');
  expect(await until(async () => (await other.get('two')).status.previews.failure)).toMatchObject({
    reason: 'ForgeRefused',
  });
});

it('covers both pull requests of one commit, and reports a merge that only one namespace follows', async () => {
  const { team, other, statesOf } = await twoNamespaces();
  const { repository } = team;
  await repository.push('bob', 'staging', { 'README.md': 'Staging\n' });
  const staged = other.stack('two');
  await other.bringUp({
    ...staged,
    spec: { ...staged.spec, source: { git: { ...(staged.spec as any).source.git, branch: 'staging' } } },
  } as any);

  const head = await repository.push('ann', 'both', files('broken'));
  const toStaging = await repository.open('ann', 'both', { base: 'staging' });
  const toMain = await repository.open('ann', 'both');
  await team.comment(toMain, '1 output to change');
  await team.comment(toStaging, 'failed: PlanFailed');
  await team.check(head, 'failure');
  expect(await statesOf(head)).not.toContain('success');

  await team.check(await repository.push('ann', 'both', files('2')), 'success');
  await repository.review('bob', toStaging, 'approve');
  await repository.merge('ann', toStaging);
  await team.comment(toStaging, 'Merged: 1 Stack applied.');
  await until(async () => !(await other.pullRequest(toStaging)));
});
