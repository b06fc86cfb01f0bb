// What every implementation of the `Forge` port must do, whichever server is behind it.
import { installCredentials } from '@terrapulse/credentials';
import { capture } from '@terrapulse/tools';
import { it } from 'vitest';
import { clientFor, failureOf } from './client';
import type { TestForge } from './test-forge';
import { scratchDir, type CleanUp } from '../machine';

export interface ForgeUnderTest {
  server: TestForge;
  /** The Secret's content for the user `bot`, or for an App. */
  secret: Record<string, string>;
  login: string;
}

const COLLABORATORS = { bot: 'write', ann: 'write', ben: 'write', cat: 'admin', reader: 'read' } as const;
const ISO_TIME = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/;

/** The tests run concurrently, because most of their time is spent waiting for the forge. */
export function forgeContract(start: (cleanUp: CleanUp) => Promise<ForgeUnderTest>): void {
  const setUp = async (cleanUp: CleanUp) => {
    const { server, secret, login } = await start(cleanUp);
    const repo = await server.createRepository({ collaborators: COLLABORATORS });
    const head = await repo.push('ann', 'change', { 'main.tf': '# one\n' });
    const number = await repo.open('ann', 'change', { title: 'Add a bucket' });
    return { server, secret, login, repo, head, number, forge: clientFor(server, repo, secret) };
  };

  it.concurrent('follows a pull request through pushes, comments and closing', async ({ expect, onTestFinished }) => {
    const { forge, server, repo, head, number } = await setUp(onTestFinished);
    const opened = await forge.pullRequest(number);
    expect(opened).toEqual({
      ...{ number, head, title: 'Add a bucket', author: 'ann', baseBranch: 'main', isFork: false, state: 'open' },
      url: expect.stringMatching(new RegExp(`${repo.path}/.*/${number}$`)),
      version: expect.any(String),
    });
    expect(await forge.openPullRequests()).toEqual([opened]);
    server.advanceClock?.(1000);
    await repo.comment('ben', number, 'Why?');
    const commented = await forge.pullRequest(number);
    const second = await repo.push('ben', 'change', { 'main.tf': '# two\n' });
    const pushed = await forge.pullRequest(number);
    expect(new Set([opened, commented, pushed].map((pull) => pull!.version)).size).toBe(3);
    expect(pushed!.head).toBe(second);
    expect((await forge.contributors(number)).sort()).toEqual(['ann', 'ben']);
    await repo.close('ann', number);
    expect(await forge.pullRequest(number)).toMatchObject({ state: 'closed', head: second });
    expect(await forge.openPullRequests()).toEqual([]);
    expect(await forge.pullRequest(number + 1)).toBeUndefined();
  });

  it.concurrent("lets git fetch a fork's head, and sets a check on it", async ({ expect, onTestFinished }) => {
    const { forge, repo } = await setUp(onTestFinished);
    const fork = await repo.fork('reader');
    const head = await fork.push('reader', 'main', { 'main.tf': '# from a fork\n' });
    const number = await repo.open('reader', 'main', { fork });
    expect(await forge.pullRequest(number)).toMatchObject({ isFork: true, author: 'reader', head });
    const { cloneUrl, defaultBranch } = await forge.repository();
    expect({ cloneUrl, defaultBranch }).toEqual({ cloneUrl: repo.gitUrl, defaultBranch: 'main' });

    const credential = await forge.gitCredential();
    expect(Object.keys(credential.data).sort()).toEqual(['password', 'username']);
    const dir = scratchDir(onTestFinished);
    const env = { PATH: process.env['PATH'], GIT_TERMINAL_PROMPT: '0' };
    const login = await installCredentials({ dir: `${dir}/login`, credentials: [credential], env });
    const args = ['ls-remote', cloneUrl, forge.headRef(number)];
    await expect(capture('git', args, { cwd: dir, env })).rejects.toThrow('could not read Username');
    expect(await capture('git', args, { cwd: dir, env: { ...env, ...login } })).toContain(head);

    const check = { name: 'terrapulse', state: 'failure', description: 'Needs consent' } as const;
    await forge.setCheck(number, head, check);
    expect(await forge.check(number, head, 'terrapulse')).toEqual(check);
  });

  it.concurrent('gives the merge commit and the merged head for each method', async ({ expect, onTestFinished }) => {
    const { forge, repo, number } = await setUp(onTestFinished);
    // The branches all start from the first commit, so the base has moved by the time of the second and third merge.
    const numbers = { squash: number, merge: 0, rebase: 0 };
    for (const method of ['merge', 'rebase'] as const) {
      await repo.push('ann', method, { [method]: 'text' });
      numbers[method] = await repo.open('ann', method);
    }
    for (const method of ['squash', 'merge', 'rebase'] as const) {
      const mergeCommit = await repo.merge('ben', numbers[method], method);
      const head = await repo.tip(forge.headRef(numbers[method]));
      if (method === 'squash') await repo.push('ann', 'change', { late: 'pushed after the merge' });
      expect(await forge.pullRequest(numbers[method]), method).toMatchObject({ state: 'merged', mergeCommit, head });
    }
  });

  it.concurrent('writes, edits and lists comments, and notices a deleted one', async ({ expect, onTestFinished }) => {
    const { forge, repo, number, login } = await setUp(onTestFinished);
    await repo.comment('reader', number, 'First');
    await repo.review('ben', number, 'approve');
    const created = await forge.createComment(number, 'Planning… {number} "é"');
    expect(created).toMatchObject({ author: login, body: 'Planning… {number} "é"' });
    expect(created.url).toMatch(new RegExp(`/${number}#.*${created.id}$`));
    expect(await forge.login()).toBe(login);
    const body = 'x'.repeat(forge.maxCommentBytes);
    const edited = await forge.editComment(number, created.id, body);
    expect(edited).toEqual({ ...created, body, updatedAt: expect.stringMatching(ISO_TIME) });
    expect(await forge.comments(number)).toEqual([
      expect.objectContaining({ author: 'reader', body: 'First' }),
      edited,
    ]);
    await repo.deleteComment('cat', number, created.id);
    expect(await forge.editComment(number, created.id, 'Again')).toBeUndefined();
  });

  it.concurrent('gives the newest check of a name, even after repeats', async ({ expect, onTestFinished }) => {
    const { forge, head, number } = await setUp(onTestFinished);
    const [name, url] = ['terrapulse', 'https://example.com/previews/1'];
    expect(await forge.check(number, head, name)).toBeUndefined();
    for (const [state, description] of [
      ['pending', 'Queued'],
      ['pending', 'Planning'],
      ['success', '1 to add'],
      ['pending', 'Planning again'],
    ] as const) {
      await forge.setCheck(number, head, { name, state, description, url });
      expect(await forge.check(number, head, name)).toEqual({ name, state, description, url });
    }
    expect(await forge.check(number, head, 'another')).toBeUndefined();
  });

  it.concurrent("gives each user's current decision, and its commit", async ({ expect, onTestFinished }) => {
    const { forge, repo, head, number } = await setUp(onTestFinished);
    await repo.review('ben', number, 'approve');
    await repo.review('ben', number, 'comment');
    await repo.review('cat', number, 'request-changes');
    await repo.review('bot', number, 'approve');
    await repo.review('owner', number, 'approve');
    await repo.dismiss('owner', number);
    const second = await repo.push('ann', 'change', { 'main.tf': '# two\n' });
    await repo.review('cat', number, 'approve');
    await repo.review('reader', number, 'approve');
    await repo.review('bot', number, 'request-changes');
    const at = expect.stringMatching(ISO_TIME);
    expect((await forge.reviews(number)).sort((a, b) => a.user.localeCompare(b.user))).toEqual([
      { user: 'ben', decision: 'approved', commit: head, canWrite: true, at },
      expect.objectContaining({ user: 'bot', decision: 'changes-requested', canWrite: true, at }),
      { user: 'cat', decision: 'approved', commit: second, canWrite: true, at },
      { user: 'reader', decision: 'approved', commit: second, canWrite: false, at },
    ]);
  });

  it.concurrent('tells who can write, and never takes a refusal for an answer', async ({ expect, onTestFinished }) => {
    const { forge, server, repo, secret, number } = await setUp(onTestFinished);
    await server.user('outsider');
    const users = ['owner', 'cat', 'ann', 'reader', 'outsider', 'nobody'];
    const answers = await Promise.all(users.map((user) => forge.canWrite(user)));
    expect(users.filter((_, index) => answers[index])).toEqual(['owner', 'cat', 'ann']);

    const hidden = clientFor(server, { gitUrl: repo.gitUrl.replace('.git', '-hidden.git') }, secret);
    const calls = [
      () => hidden.openPullRequests(),
      () => hidden.pullRequest(number),
      () => hidden.editComment(number, 1, 'Text'),
      () => hidden.reviews(number),
      () => hidden.canWrite('ann'),
    ];
    for (const call of calls)
      expect(await failureOf(call())).toMatchObject({
        reason: 'ForgeRefused',
        hint: expect.stringContaining('exists'),
      });
    const refused = await failureOf(clientFor(server, repo, { token: 'a-wrong-token' }).openPullRequests());
    expect(refused).toMatchObject({ reason: 'ForgeRefused', hint: expect.stringContaining('Secret team-a/forge') });
    expect(refused.message).toContain('401 Unauthorized');
    expect(refused.message).not.toContain('a-wrong-token');
  });
}
