import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import type { AddressInfo } from 'node:net';
import { describe, it } from 'vitest';
import { clientFor, failureOf, withPullRequest } from '../support/forges/client';
import type { StandIn } from '../support/forges/stand-in';
import { GitHubStandIn } from '../support/github';
import { GitLabStandIn } from '../support/gitlab';
import { certificateFor } from '../support/hosts';
import { scratchDir, type CleanUp } from '../support/machine';
import { until } from '../support/wait';

/** Starts an HTTP proxy for `target` only. As it records every request, it also serves as a foreign origin. */
async function recordingProxy(target: string, cleanUp: CleanUp) {
  const requests: string[] = [];
  const server = createServer((request, response) => {
    const { url = '', method, headers } = request;
    requests.push(url);
    if (!url.startsWith(`${target}/`)) return void response.end('[]');
    request.pipe(
      forward(url, { method, headers }, (reply) => reply.pipe(response.writeHead(reply.statusCode!, reply.headers))),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => server.close().closeAllConnections());
  return { requests, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

describe.concurrent.each([
  ['GitHub', GitHubStandIn],
  ['GitLab', GitLabStandIn],
] as const)('a client for %s', (_kind, { start }) => {
  const setUp = async (cleanUp: CleanUp) => withPullRequest<StandIn>(await start({ cleanUp }));

  it('reads every page, and fails if one is missing', async ({ expect, onTestFinished }) => {
    const { server, repo, forge, number } = await setUp(onTestFinished);
    for (const user of ['ben', 'bot', 'owner']) {
      await repo.open(user, 'change');
      await repo.push(user, 'change', { [user]: '' });
      await repo.comment(user, number, `By ${user}`);
      await repo.review(user, number, 'approve');
    }
    const readAll = async () => ({
      pulls: await forge.openPullRequests(),
      comments: await forge.comments(number),
      reviews: await forge.reviews(number),
      contributors: await forge.contributors(number),
    });
    const whole = await readAll();
    expect(Object.values(whole).map(({ length }) => length)).toEqual([4, 3, 3, 4]);
    server.faults.pageSize = 1;
    expect(await readAll()).toEqual(whole);
    for (const fault of ['server-error', 'conflict', { json: null }, { json: {} }] as const) {
      server.faults.fail(fault, { only: /[?&]page=3/ });
      expect((await failureOf(forge.openPullRequests())).reason).toBe('ForgeUnreachable');
    }
    for (let index = 0; index < 100; index++) await repo.comment('ann', number, 'More');
    expect((await failureOf(forge.comments(number))).message).toContain('too many pages');
  });

  it.for([
    ['primary', 600],
    ['secondary', 600],
    ['unexplained', 60],
  ] as const)('sends nothing with its token during a %s rate limit', async ([kind, seconds], context) => {
    const { expect, onTestFinished } = context;
    const { server, repo, forge, secret, number } = await setUp(onTestFinished);
    const before = Date.now();
    server.faults.limitRate(kind, 600);
    const failure = await failureOf(forge.openPullRequests());
    expect(failure).toMatchObject({ reason: 'ForgeUnreachable', message: expect.stringContaining('limited the rate') });
    expect(failure.retryAt).toBeGreaterThanOrEqual(before + (seconds - 1) * 1000);
    expect(failure.retryAt).toBeLessThanOrEqual(Date.now() + (seconds + 10) * 1000);
    server.faults.recover();
    expect(await failureOf(clientFor(server, repo, secret).createComment(number, 'Too soon'))).toEqual(failure);
    expect(server.requests).toHaveLength(1);
    expect(await clientFor(server, repo, { token: await server.user('ann') }).login()).toBe('ann');
  });

  it('resumes when a rate limit ends', async ({ expect, onTestFinished }) => {
    const { server, forge } = await setUp(onTestFinished);
    server.faults.limitRate('secondary', 2);
    const { retryAt } = await failureOf(forge.login());
    expect(await until(() => forge.login())).toBe('bot');
    expect(server.requests).toHaveLength(2);
    expect(server.requests[1]!.at).toBeGreaterThanOrEqual(retryAt!);
  });

  it('names the Secret whose token has expired, or has no token', async ({ expect, onTestFinished }) => {
    const { server, repo, forge } = await setUp(onTestFinished);
    server.expireTokens();
    expect(await failureOf(forge.openPullRequests())).toMatchObject({
      reason: 'ForgeRefused',
      hint: expect.stringMatching(/expired.*Secret team-a\/forge/),
    });
    const failure = await failureOf(clientFor(server, repo, { username: 'bot' }).login());
    expect(failure.message).toContain('Secret team-a/forge has no token');
    expect(server.requests).toHaveLength(1);
  });

  it('words an outage the same way each time, and recovers', async ({ expect, onTestFinished }) => {
    const { server, forge, number } = await setUp(onTestFinished);
    for (const [fault, words] of [
      ['server-error', '500 Internal Server Error'],
      ['dropped', 'ECONNRESET'],
      ['html', '502 Bad Gateway'],
      ['login-page', 'is not JSON'],
    ] as const) {
      server.faults.fail(fault, { times: 2 });
      const failure = await failureOf(forge.pullRequest(number));
      expect(failure).toMatchObject({ reason: 'ForgeUnreachable', message: expect.stringContaining(words) });
      expect(await failureOf(forge.pullRequest(number))).toEqual(failure);
    }
    expect(await forge.pullRequest(number)).toMatchObject({ number });
  });

  it('does not repeat a write whose reply was lost', async ({ expect, onTestFinished }) => {
    const { server, repo, secret, number } = await setUp(onTestFinished);
    const seen: object[] = [];
    const forge = clientFor(server, repo, secret, { onRequest: (request) => seen.push(request) });
    server.faults.fail('lost-reply');
    expect((await failureOf(forge.createComment(number, 'Once'))).reason).toBe('ForgeUnreachable');
    expect(await forge.comments(number)).toMatchObject([{ author: 'bot', body: 'Once' }]);
    expect(server.writesBy('bot')).toHaveLength(1);
    expect(seen).toEqual([
      { isWrite: true, succeeded: false },
      { isWrite: false, succeeded: true },
    ]);
  });

  it('takes a head of unknown origin for a fork, and refuses a bad commit id', async ({ expect, onTestFinished }) => {
    const { repo, forge, number } = await setUp(onTestFinished);
    repo.deleteFork(number);
    expect(await forge.openPullRequests()).toMatchObject([{ isFork: true }]);
    repo.pulls[0]!.head = '--all';
    expect((await failureOf(forge.openPullRequests())).message).toMatch(/has no valid "(head\.)?sha"/);
  });

  it('sends nothing to the origin in a redirect or a Link header', async ({ expect, onTestFinished }) => {
    const { server, repo, forge, number } = await setUp(onTestFinished);
    const foreign = await recordingProxy(server.url, onTestFinished);
    await repo.open('ben', 'change');
    Object.assign(server.faults, { pageSize: 1, linkOrigin: foreign.url });
    expect(await forge.openPullRequests()).toHaveLength(2);
    server.faults.fail({ redirectTo: `${foreign.url}/moved` }, { times: 2 });
    for (const call of [() => forge.login(), () => forge.createComment(number, 'Text')])
      expect(await failureOf(call())).toMatchObject({
        reason: 'ForgeRefused',
        message: expect.stringContaining(foreign.url),
      });
    expect(foreign.requests).toEqual([]);
    server.faults.fail({ redirectTo: `${server.apiUrl}/user` }, { times: Infinity });
    expect((await failureOf(forge.login())).message).toContain('cannot be followed');
  });

  it('obeys the address guard, an abort and the proxy variables', async ({ expect, onTestFinished }) => {
    const { server, repo, secret, number } = await setUp(onTestFinished);
    const guarded = clientFor(server, repo, secret, { guard: { allowsLoopback: false } });
    expect((await failureOf(guarded.login())).message).toContain('loopback address');
    const stopped = clientFor(server, repo, secret, { signal: AbortSignal.abort() });
    expect((await failureOf(stopped.createComment(number, 'Text'))).message).toContain('cancelled');
    expect(server.requests).toEqual([]);
    const proxy = await recordingProxy(server.url, onTestFinished);
    expect(await clientFor(server, repo, secret, { env: { http_proxy: proxy.url } }).login()).toBe('bot');
    expect(proxy.requests).toEqual([`${server.apiUrl}/user`]);
  });

  it('trusts a private CA only if it is given', async ({ expect, onTestFinished }) => {
    const tls = certificateFor('127.0.0.1', scratchDir(onTestFinished));
    const { server, repo, forge, secret } = await withPullRequest<StandIn>(
      await start({ cleanUp: onTestFinished, tls }),
    );
    expect((await failureOf(forge.login())).hint).toContain('ca.crt');
    expect(await clientFor(server, repo, secret, { caBundle: tls.ca }).login()).toBe('bot');
    const trusting = clientFor(server, repo, { ...secret, 'ca.crt': tls.ca });
    expect(await trusting.login()).toBe('bot');
    expect((await trusting.gitCredential()).data['ca.crt']).toBe(tls.ca);
  });
});
