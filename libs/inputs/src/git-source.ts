import { existsSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { withoutCredentials, type FailureError, type GitSpec } from '@terrapulse/api';
import { installCredentials, type Credential } from '@terrapulse/credentials';
import { proxyEnvironment, type Limits, type Network } from '@terrapulse/platform';
import { git, type GitContext } from './git-command';
import { fetchCommit, fetchRef } from './git-fetch';
import { listTree, readFiles } from './git-tree';
import { versionOf, type Fetcher, type SourceVersion } from './source';
import { isTooLarge, SourceSize } from './source-size';

export interface GitOptions {
  /** A folder for this source alone. */
  dir: string;
  credential: Credential | undefined;
  trustsHost: boolean;
  network: Network;
  limits: Limits;
}

const LOOKUP_TIMEOUT_MS = 30_000;

/** Follows one ref of a repository. Files come from the object store, so no hook, filter or attribute takes effect. */
export function gitFetcher(spec: GitSpec, options: GitOptions): Fetcher {
  const ref = spec.tag ? `refs/tags/${spec.tag}` : spec.branch ? `refs/heads/${spec.branch}` : 'HEAD';
  const revisionOf = (commit: string): string => {
    return spec.commit ? `sha1:${commit}` : `${spec.tag ?? spec.branch ?? 'HEAD'}@sha1:${commit}`;
  };
  const fetchInto = async (context: GitContext, signal: AbortSignal): Promise<SourceVersion> => {
    if (spec.commit) await fetchCommit(context, spec.commit, signal);
    const commit = spec.commit ?? (await fetchRef(context, ref, signal));
    const revision = revisionOf(commit);
    const what = `${withoutCredentials(spec.url)} at ${revision}`;
    const size = new SourceSize(what, options.limits);
    const entries = await listTree(context, commit, { submodules: spec.submodules !== false, size, signal });
    return versionOf({ what, revision, entries, read: (wanted) => readFiles(context, wanted) });
  };
  let opened: GitContext | undefined;
  /** So that it is not downloaded again at each look. Its commit is known only if that was looked up first. */
  let refused: { commit: string | undefined; error: FailureError } | undefined;
  return {
    fetch: async (previous, signal) => {
      const kept = (previous ?? refused) && opened && existsSync(join(opened.gitDir, 'HEAD')) ? opened : undefined;
      const commit = kept && (spec.commit ?? (await lookUp(kept, ref, signal)));
      if (commit !== undefined && previous?.revision === revisionOf(commit)) return previous;
      if (commit !== undefined && refused?.commit === commit) throw refused.error;
      refused = undefined;
      opened = (previous && kept) ?? (await createCache(spec.url, options));
      return fetchInto(opened, signal).catch((error: unknown) => {
        if (isTooLarge(error)) refused = { commit, error };
        throw error;
      });
    },
  };
}

/** Starts afresh after a failure, so that a lock file or a damaged object can never wedge a source. */
async function createCache(url: string, options: GitOptions): Promise<GitContext> {
  const { dir, credential, trustsHost, network, limits } = options;
  const gitDir = join(dir, 'git');
  await rm(dir, { recursive: true, force: true });
  await mkdir(gitDir, { recursive: true, mode: 0o700 });
  const credentials = credential ? [credential] : [];
  const installed = await installCredentials({
    dir: join(dir, 'credentials'),
    credentials,
    caBundle: network.caBundle,
    env: process.env,
  });
  const env = { ...proxyEnvironment(network), ...installed };
  const context = { url, gitDir, trustsHost, mayReadFiles: trustsHost, credentials, env, maxBytes: limits.sourceBytes };
  await git(context, { args: ['init', '--quiet', '--bare', '--template='] });
  return context;
}

async function lookUp(context: GitContext, ref: string, signal: AbortSignal): Promise<string> {
  const args = ['ls-remote', '--', context.url, ref, `${ref}^{}`];
  const listing = await git(context, { args, signal, timeoutMs: LOOKUP_TIMEOUT_MS });
  const refs = new Map(listing.split('\n').map((line) => line.split('\t').reverse() as [string, string]));
  // An annotated tag is listed twice, and the second line has its commit.
  return refs.get(`${ref}^{}`) ?? refs.get(ref) ?? 'gone';
}
