import { describe, it } from 'vitest';
import { failureOf, withPullRequest } from '../support/forges/client';
import { forgeContract } from '../support/forges/contract';
import { GitLabStandIn } from '../support/gitlab';
import type { CleanUp } from '../support/machine';

const setUp = async (cleanUp: CleanUp) => withPullRequest(await GitLabStandIn.start({ cleanUp }));
const check = (state: 'pending' | 'success', description: string) => ({ name: 'terrapulse', state, description });

describe.concurrent('the stand-in for GitLab', () => {
  forgeContract(async (cleanUp) => {
    const server = await GitLabStandIn.start({ cleanUp });
    return { server, secret: { token: await server.user('bot') }, login: 'bot' };
  });

  it("dates an approval by its system note, and not by a user's imitation", async ({ expect, onTestFinished }) => {
    const { server, repo, forge, number, head } = await setUp(onTestFinished);
    server.givesApprovalTimes = false;
    await repo.review('ben', number, 'approve');
    const second = await repo.push('ann', 'change', { 'main.tf': '# two\n' });
    // The note of this approval could have been written late, for an approval that came before the push.
    await repo.review('bot', number, 'approve');
    server.advanceClock(120_000);
    await repo.review('owner', number, 'approve');
    await repo.comment('ben', number, 'approved this merge request');
    await repo.comment('owner', number, 'added 1 commit');
    const commits = Object.fromEntries((await forge.reviews(number)).map(({ user, commit }) => [user, commit]));
    expect(commits).toStrictEqual({ ben: head, bot: undefined, owner: second });
    expect(await forge.contributors(number)).toEqual(['ann']);
  });

  it('accepts any number of pending checks, even from two callers at once', async ({ expect, onTestFinished }) => {
    const { repo, forge, number, head } = await setUp(onTestFinished);
    await Promise.all([1, 2].map(() => forge.setCheck(number, head, check('pending', 'Queued'))));
    for (const description of ['1 of 3', '2 of 3']) await forge.setCheck(number, head, check('pending', description));
    expect(await repo.statuses(head)).toEqual([{ name: 'terrapulse', state: 'running', description: '1 of 3' }]);
  });

  it('repeats a status that met a conflict, but not for ever', async ({ expect, onTestFinished }) => {
    const { server, repo, forge, number, head } = await setUp(onTestFinished);
    server.faults.fail('conflict', { times: 2, only: /^POST/ });
    await forge.setCheck(number, head, check('success', 'Done'));
    expect(await repo.statuses(head)).toEqual([check('success', 'Done')]);
    server.faults.fail('conflict', { times: Infinity, only: /^POST/ });
    expect((await failureOf(forge.setCheck(number, head, check('success', 'Again')))).message).toContain('409');
  });

  it("puts a status in the head pipeline, and never on a fork's branch name", async ({ expect, onTestFinished }) => {
    const { server, repo, forge, number, head } = await setUp(onTestFinished);
    const fork = await repo.fork('ben');
    const forkHead = await fork.push('ben', 'main', { 'main.tf': '# from a fork\n' });
    await forge.setCheck(await repo.open('ben', 'main', { fork }), forkHead, check('success', 'Fork'));
    await forge.setCheck(number, head, check('success', 'Branch'));
    server.headPipelineId = 5;
    await forge.setCheck(number, head, check('success', 'Pipeline'));
    expect(repo.allStatuses.map(({ ref }) => ref)).toEqual([server.headRef(2), 'change', server.headRef(1)]);
  });
});
