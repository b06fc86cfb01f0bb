import { existsSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { durationMs, FailureError, type GitSpec } from '@terrapulse/api';
import type { Limits } from '@terrapulse/platform';
import { git, withoutCredentials, type GitContext } from './git-command';
import {
  refuseEscapingLink,
  sizeCheck,
  summarise,
  type Fetcher,
  type SourceEntry,
  type SourceFile,
  type SourceVersion,
} from './source';

interface TreeEntry extends SourceEntry {
  id: string;
}

const LOOKUP_TIMEOUT_MS = 30_000;
const KINDS: Record<string, SourceEntry['kind']> = { '100755': 'executable', '120000': 'symlink' };

/** Follows one ref of a repository. Files come from the object store, so no hook, filter or attribute takes effect. */
export function gitFetcher(spec: GitSpec, context: GitContext, limits: Limits): Fetcher {
  const ref = spec.commit ?? (spec.tag ? `refs/tags/${spec.tag}` : spec.branch ? `refs/heads/${spec.branch}` : 'HEAD');
  const revisionOf = (commit: string): string => {
    return spec.commit ? `sha1:${commit}` : `${spec.tag ?? spec.branch ?? 'HEAD'}@sha1:${commit}`;
  };
  return {
    intervalMs: durationMs(spec.interval),
    fetch: async (previous, signal) => {
      if (!previous || !existsSync(join(context.gitDir, 'HEAD'))) await createCache(context);
      else if (previous.revision === revisionOf(spec.commit ?? (await lookUp(context, ref, signal)))) return previous;
      const args = ['fetch', '--quiet', '--depth=1', '--no-tags', '--', context.url, `+${ref}:refs/source`];
      await git(context, { args, signal });
      const commit = (await git(context, { args: ['rev-parse', 'refs/source^{commit}'] })).toString().trim();
      return readVersion(context, commit, revisionOf(commit), limits);
    },
  };
}

/** Starts afresh after a failure, so that a lock file or a damaged object can never wedge a source. */
async function createCache(context: GitContext): Promise<void> {
  await rm(context.gitDir, { recursive: true, force: true });
  await mkdir(context.gitDir, { recursive: true, mode: 0o700 });
  await git(context, { args: ['init', '--quiet', '--bare', '--template='] });
}

async function lookUp(context: GitContext, ref: string, signal: AbortSignal): Promise<string> {
  const args = ['ls-remote', '--', context.url, ref, `${ref}^{}`];
  const listing = (await git(context, { args, signal, timeoutMs: LOOKUP_TIMEOUT_MS })).toString();
  const refs = new Map(listing.split('\n').map((line) => line.split('\t').reverse() as [string, string]));
  // An annotated tag is listed twice, and the second line has its commit.
  return refs.get(`${ref}^{}`) ?? refs.get(ref) ?? 'gone';
}

async function readVersion(
  context: GitContext,
  commit: string,
  revision: string,
  limits: Limits,
): Promise<SourceVersion> {
  const what = `${withoutCredentials(context.url)} at ${revision}`;
  const entries = await listTree(context, commit, sizeCheck(what, limits));
  const links = entries.filter(({ kind }) => kind === 'symlink');
  for (const { path, content } of await readFiles(context, links)) refuseEscapingLink(what, path, content.toString());
  const files = async (): Promise<SourceFile[]> => readFiles(context, await listTree(context, commit, () => undefined));
  return { ...summarise(entries), revision, files };
}

async function listTree(context: GitContext, commit: string, count: (bytes: number) => void): Promise<TreeEntry[]> {
  const listing = (await git(context, { args: ['ls-tree', '-r', '-l', '-z', commit] })).toString();
  return listing.split('\0').flatMap((line) => {
    const [, mode = '', id = '', size = '', path = ''] = /^(\d+) blob (\w+) +(\d+)\t(.*)$/s.exec(line) ?? [];
    if (path === '') return [];
    count(Number(size));
    return [{ path, id, kind: KINDS[mode] ?? 'file' }];
  });
}

async function readFiles(context: GitContext, entries: TreeEntry[]): Promise<SourceFile[]> {
  if (entries.length === 0) return [];
  const input = entries.map(({ id }) => `${id}\n`).join('');
  const output = await git(context, { args: ['cat-file', '--batch=%(objectsize)'], input });
  let position = 0;
  return entries.map(({ path, kind }) => {
    const start = output.indexOf('\n', position) + 1;
    const size = Number(output.subarray(position, start).toString());
    if (start === 0 || !Number.isInteger(size)) {
      throw new FailureError('SourceUnreachable', { message: `The fetched copy of the repository lacks ${path}.` });
    }
    position = start + size + 1;
    return { path, kind, content: output.subarray(start, start + size) };
  });
}
