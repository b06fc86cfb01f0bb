import { ForgeError, locateForge, openForge, type Forge, type ForgeOptions } from '@terrapulse/forges';
import type { StandIn } from './stand-in';
import type { TestForge, TestRepository } from './test-forge';

/** Opens Terrapulse's client for a repository. `data` is the content of the Secret. */
export function clientFor(
  { kind, url }: Pick<TestForge, 'kind' | 'url'>,
  { gitUrl }: Pick<TestRepository, 'gitUrl'>,
  data: Record<string, string>,
  options: Partial<ForgeOptions> = {},
): Forge {
  return openForge({
    ...locateForge({ kind, gitUrl }),
    credential: { host: new URL(url).host, origin: 'Secret team-a/forge', data },
    guard: { allowsLoopback: true },
    env: {},
    signal: new AbortController().signal,
    ...options,
  });
}

/** Returns the reason, message, hint and `retryAt` of the error that `call` rejects with. */
export async function failureOf(call: Promise<unknown>) {
  const error = await call.then(
    (value) => Promise.reject(new Error(`The call gave ${JSON.stringify(value)}, and did not fail.`)),
    (error) => error,
  );
  if (!(error instanceof ForgeError)) throw error;
  const { reason, message, hint } = error.failure;
  return { reason, message, hint, retryAt: error.retryAt };
}

/** Gives a stand-in a repository with one pull request by `ann`, and opens a client as the user `bot`. */
export async function withPullRequest<Server extends StandIn>(server: Server) {
  const repo = await server.createRepository({ collaborators: { bot: 'write', ann: 'write', ben: 'write' } });
  const head = await repo.push('ann', 'change', { 'main.tf': '# one\n' });
  const number = await repo.open('ann', 'change');
  const secret = { token: await server.user('bot') };
  return { server, repo, head, number, secret, forge: clientFor(server, repo, secret) };
}
