import { afterAll, describe, it } from 'vitest';
import { forgeContract } from '../support/forges/contract';
import { clientFor, failureOf } from '../support/forges/client';
import { Gitea } from '../support/gitea';

const gitea = await Gitea.start();
afterAll(() => gitea.stop());
const secret = { token: await gitea.user('bot') };

describe('a real Gitea', () => {
  forgeContract(async () => ({ server: gitea, secret, login: 'bot' }));

  it.concurrent('counts a pull request that a reader pushed to refs/for/ as a fork', async ({ expect }) => {
    const repo = await gitea.createRepository({ collaborators: { bot: 'write', reader: 'read' } });
    const number = await repo.openByAgit('reader', 'topic', { 'main.tf': '# by a reader\n' });
    const forge = clientFor(gitea, repo, secret);
    const { head, base } = await repo.api('owner', 'GET', `/pulls/${number}`);
    expect(head.repo_id).toBe(base.repo_id);
    expect(await forge.openPullRequests()).toMatchObject([{ number, isFork: true }]);
    expect(await forge.pullRequest(number)).toMatchObject({ isFork: true });
  });

  it.concurrent("tells a team's writers from its readers, or says which right is missing", async ({ expect }) => {
    const repo = await gitea.createRepository({ organization: 'acme', collaborators: { bot: 'write' } });
    const addTeam = async (name: string, code: string, ...members: string[]) => {
      const units_map = { 'repo.code': code, 'repo.pulls': code };
      const team = { name, permission: 'read', units_map, includes_all_repositories: true };
      const { id } = await gitea.api('owner', 'POST', '/orgs/acme/teams', team);
      for (const user of members) {
        await gitea.user(user);
        await gitea.api('owner', 'PUT', `/teams/${id}/members/${user}`);
      }
    };
    const forge = clientFor(gitea, repo, secret);
    await addTeam('developers', 'write', 'developer', 'bot');
    expect(await forge.canWrite('developer')).toBe(true);

    await addTeam('auditors', 'read', 'auditor');
    for (const user of ['developer', 'auditor'])
      expect((await failureOf(forge.canWrite(user))).hint).toContain('read:organization');
    await repo.push('owner', 'change', { 'main.tf': '' });
    const number = await repo.open('owner', 'change');
    await repo.review('developer', number, 'approve');
    await repo.review('auditor', number, 'approve');
    expect(await forge.reviews(number)).toMatchObject([
      { user: 'developer', canWrite: true },
      { user: 'auditor', canWrite: false },
    ]);

    await repo.setAccess('bot', 'admin');
    for (const user of ['bot', 'owner']) {
      const token = await gitea.createToken(user, ['write:repository', 'read:organization']);
      const allowed = clientFor(gitea, repo, { token });
      const [owner, developer, auditor] = await Promise.all(
        ['owner', 'developer', 'auditor'].map((name) => allowed.canWrite(name)),
      );
      expect({ owner, developer, auditor }, user).toEqual({ owner: true, developer: true, auditor: false });
    }
  });

  it.concurrent('reads past the first page, and outlasts a rename and a deleted user', async ({ expect }) => {
    const repo = await gitea.createRepository({ collaborators: { pager: 'write', ann: 'write', leaver: 'write' } });
    const head = await repo.push('owner', 'change', { 'main.tf': '' });
    const number = await repo.open('owner', 'change');
    const forge = clientFor(gitea, repo, { token: await gitea.user('pager') });
    for (let index = 0; index < 55; index++) {
      await repo.api('ann', 'POST', `/statuses/${head}`, { context: `check-${index}`, state: 'success' });
      await repo.comment('ann', number, `Comment ${index}`);
    }
    await repo.review('leaver', number, 'approve');
    await repo.comment('leaver', number, 'Goodbye');
    await repo.push('ann', 'change', { 'main.tf': '# two\n' });
    await gitea.api(undefined, 'DELETE', '/admin/users/leaver');
    await repo.api('owner', 'PATCH', '', { name: 'renamed' });

    for (const name of ['check-0', 'check-54']) expect(await forge.check(number, head, name)).toMatchObject({ name });
    expect(await forge.contributors(number)).toEqual(['owner', 'ann']);
    expect(await forge.reviews(number)).toEqual([]);
    expect(gitea.writesBy('pager')).toEqual([]);
    await forge.createComment(number, 'After the rename');
    expect(gitea.writesBy('pager').at(-1)).toBe(`POST /api/v1/repos/owner/renamed/issues/${number}/comments`);
    expect((await forge.comments(number)).slice(54)).toMatchObject([
      { author: 'ann', body: 'Comment 54' },
      { author: '(deleted user)', body: 'Goodbye' },
      { author: 'pager', body: 'After the rename' },
    ]);
  });
});
