import { describe, it } from 'vitest';
import { clientFor, failureOf, withPullRequest } from '../support/forges/client';
import { forgeContract } from '../support/forges/contract';
import { GitHubStandIn } from '../support/github';
import type { CleanUp } from '../support/machine';

const setUp = async (cleanUp: CleanUp) => withPullRequest(await GitHubStandIn.start({ cleanUp }));

describe.concurrent('the stand-in for GitHub, with a token', () => {
  forgeContract(async (cleanUp) => {
    const server = await GitHubStandIn.start({ cleanUp });
    return { server, secret: { token: await server.user('bot') }, login: 'bot' };
  });
});

describe.concurrent('the stand-in for GitHub, with an App', () => {
  forgeContract(async (cleanUp) => {
    const server = await GitHubStandIn.start({ cleanUp });
    return { server, secret: server.appSecret, login: 'terrapulse[bot]' };
  });
});

describe.concurrent('on GitHub', () => {
  it("renews an App's expired token, and repeats the refused write once", async ({ expect, onTestFinished }) => {
    const { server, repo, number } = await setUp(onTestFinished);
    const forge = clientFor(server, repo, server.appSecret);
    const tokensGiven = () => server.requests.filter(({ request }) => request.endsWith('/access_tokens')).length;
    await Promise.all([forge.repository(), forge.openPullRequests(), forge.gitCredential()]);
    expect(tokensGiven()).toBe(1);
    server.expireTokens();
    await forge.createComment(number, 'Once');
    expect(tokensGiven()).toBe(2);
    expect(await repo.comments(number)).toMatchObject([{ author: server.appLogin, body: 'Once' }]);
  });

  it('explains a wrong App key, and obeys a rate limit on tokens', async ({ expect, onTestFinished }) => {
    const { server, repo } = await setUp(onTestFinished);
    const failureWith = (change: object) =>
      failureOf(clientFor(server, repo, { ...server.appSecret, ...change }).repository());
    expect(await failureWith({ githubAppID: '1' })).toMatchObject({
      reason: 'ForgeRefused',
      hint: expect.stringContaining("App's id and key"),
    });
    expect((await failureWith({ githubAppPrivateKey: 'no key' })).message).toContain('not an RSA private key');
    server.faults.limitRate('secondary', 600);
    expect(await failureWith({})).toMatchObject({ reason: 'ForgeUnreachable', retryAt: expect.any(Number) });
  });

  it('writes a second apart with one token, even through two clients', async ({ expect, onTestFinished }) => {
    const { server, repo, forge, secret, number, head } = await setUp(onTestFinished);
    const other = clientFor(server, repo, secret);
    server.faults.fail('server-error', { only: /^POST/ });
    const outcomes = await Promise.allSettled([
      forge.createComment(number, 'Fails'),
      other.createComment(number, 'Second'),
      forge.setCheck(number, head, { name: 'terrapulse', state: 'success', description: 'Third' }),
    ]);
    expect(outcomes.map(({ status }) => status)).toEqual(['rejected', 'fulfilled', 'fulfilled']);
    const [first, second, third] = server.requests.map(({ at }) => at);
    expect(Math.min(second! - first!, third! - second!)).toBeGreaterThanOrEqual(990);
  });

  it('asks only for changes, and still finds a page that was added', async ({ expect, onTestFinished }) => {
    const { server, repo, forge, number } = await setUp(onTestFinished);
    for (let index = 0; index < 99; index++) await repo.comment('ann', number, `Comment ${index}`);
    expect(await forge.comments(number)).toEqual(await forge.comments(number));
    expect(server.requests.map(({ status }) => status)).toEqual([200, 304]);
    for (const count of [100, 101]) {
      await repo.comment('ann', number, 'One more');
      expect(await forge.comments(number)).toHaveLength(count);
    }
    expect(await forge.comments(number)).toHaveLength(101);
    expect(server.requests.slice(-2).map(({ status }) => status)).toEqual([304, 304]);
  });

  it('names a pusher whom no commit names, and copes with deleted users', async ({ expect, onTestFinished }) => {
    const { repo, forge, number } = await setUp(onTestFinished);
    await repo.push('ben', 'change', { 'main.tf': '# two\n' }, 'deleted');
    await repo.review('deleted', number, 'approve');
    await repo.comment('deleted', number, 'Goodbye');
    expect(await forge.contributors(number)).toEqual(['ann', 'ben']);
    expect(await forge.reviews(number)).toEqual([]);
    expect(await forge.comments(number)).toMatchObject([{ author: '(deleted user)' }]);
  });

  it('refuses to name the contributors of more commits than GitHub lists', async ({ expect, onTestFinished }) => {
    const { repo, forge, number, head } = await setUp(onTestFinished);
    repo.pulls[0]!.commits = Array.from({ length: 251 }, () => ({ commit: head, user: 'ann' }));
    expect((await failureOf(forge.contributors(number))).message).toContain('too many pages of "commits"');
  });

  it('fails a test whose request or reply is not as described', async ({ expect }) => {
    const steps: (() => unknown)[] = [];
    const { server, repo, forge, secret, number, head } = await setUp((undo) => steps.push(undo));
    const headers = { authorization: `Bearer ${secret.token}`, 'content-type': 'application/json' };
    const body = JSON.stringify({ state: 'failed', contxt: 'terrapulse' });
    await fetch(`${server.apiUrl}/repos/${repo.path}/statuses/${head}?page=1`, { method: 'POST', headers, body });
    Object.assign(repo.pulls[0]!, { title: 7 });
    await failureOf(forge.pullRequest(number));
    const [removeFiles, stop] = steps;
    await removeFiles!();
    expect(stop).toThrow(
      /parameter page[^]*field contxt[^]*state must be equal[^]*no API version[^]*title must be string/,
    );
  });
});
