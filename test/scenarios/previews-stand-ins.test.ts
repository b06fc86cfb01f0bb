import { describe, expect, it } from 'vitest';
import { GitHubStandIn } from '../support/github';
import { GitLabStandIn } from '../support/gitlab';
import { Machine } from '../support/machine';
import { siteOn, Team, versioned } from '../support/team';
import { until } from '../support/wait';

describe.each([
  ['GitHub', GitHubStandIn],
  ['GitLab', GitLabStandIn],
])('with a stand-in for %s', (_, StandIn) => {
  it('previews and applies through small pages, an outage, a rate limit and a lost reply', async () => {
    const machine = new Machine();
    const forge = await StandIn.start();
    const { faults } = forge;
    await machine.serve();
    const team = await Team.create(siteOn(machine), forge, { 'app/main.tf': versioned('first') });
    await team.bringUp(team.stack('app'));
    const troubleIs = (text: RegExp) =>
      until(async () => text.test((await team.get('app')).status.previews?.failure?.message));

    faults.pageSize = 1;
    faults.fail('server-error', { times: Infinity });
    await troubleIs(/50\d/);
    const docs = await team.open({ 'README.md': 'Hello\n' });
    const { number, head } = await team.open({ 'app/main.tf': versioned('second') });
    for (const text of ['First', 'Second']) await team.repository.comment('eve', number, text);
    faults.recover();
    faults.fail('lost-reply', { times: 1, only: /^POST .*(comments|notes)$/ });
    await team.check(docs.head, 'success');
    await team.check(head, 'success');
    await team.comment(number, '-> "second"');
    expect(forge.writesBy(team.bot).filter((write) => /(comments|notes)/.test(write))).toHaveLength(1);

    await team.repository.review('bob', number, 'approve');
    faults.limitRate('primary', 3);
    await troubleIs(/rate/i);
    await team.repository.merge('ann', number, 'squash');
    await team.comment(number, 'Merged: 1 Stack applied.', 'Approved by bob');
  });
});
