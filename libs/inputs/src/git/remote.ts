import { mkdir, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pause } from '@terrapulse/controller';
import { parseAddress, refuseForbiddenHost } from '@terrapulse/credentials';
import { FailureError } from '@terrapulse/failures';
import { messageOf, MIB, withoutCredentials } from '@terrapulse/text';
import { git, isLocal, tooLarge, type GitContext } from './command';

/** The `--depth` value that git treats as unlimited. */
const ALL_HISTORY = 2 ** 31 - 1;
/** A download of the whole history may be this many times as large as the limit on a source's size. */
const HISTORY_FACTOR = 8;
/** Extra download bytes allowed for trees, the pack index, and content that compression makes slightly larger. */
const PACK_OVERHEAD_BYTES = 32 * MIB;
const PACKS = 'objects/pack';
const SIZE_CHECK_INTERVAL_MS = 100;
const LOOKUP = { timeoutMs: 30_000, awaits: 'an answer' } as const;

export interface RemoteRef {
  /** The commit that the ref points to. Undefined if the remote has no such ref. */
  commit: string | undefined;
  /** The ref's full name. When HEAD is looked up, this is the ref of the default branch. */
  name: string;
}

export async function lookUp(context: GitContext, ref: string, signal: AbortSignal): Promise<RemoteRef> {
  await checkHost(context);
  // Pass --heads or --tags, because only these flags reduce what the remote sends. git matches ref patterns locally, so
  // with a pattern alone the remote sends every ref, including the refs of all pull requests. See builtin/ls-remote.c
  // in git/git.
  const only = ref.startsWith('refs/heads/') ? ['--heads'] : ref.startsWith('refs/tags/') ? ['--tags'] : [];
  const args = ['ls-remote', '--symref', ...only, '--', context.url, ref, `${ref}^{}`];
  const lines = (await git(context, { args, signal, ...LOOKUP })).split('\n');
  const refs = new Map(lines.map((line) => line.split('\t').reverse() as [string, string]));
  const name = lines.map((line) => /^ref: (refs\/heads\/\S+)\tHEAD$/.exec(line)?.[1]).find(Boolean) ?? ref;
  // An annotated tag is listed twice, and the line that ends in `^{}` has its commit.
  return { commit: refs.get(`${ref}^{}`) ?? refs.get(ref), name };
}

/** Returns the remote's tags, formatted as lines of `packed-refs`. */
export async function listTags(context: GitContext, signal: AbortSignal): Promise<string[]> {
  await checkHost(context);
  const args = ['ls-remote', '--tags', '--refs', '--', context.url];
  const listing = await git(context, { args, signal, ...LOOKUP });
  return listing.replaceAll('\t', ' ').split('\n').filter(Boolean);
}

/**
 * Creates an empty bare repository, deleting any existing one. The fetcher also calls this after a failed fetch, so
 * that a stale lock file or a damaged object cannot make every later fetch fail.
 */
export async function createCache(context: GitContext, algorithm: string): Promise<void> {
  await rm(context.gitDir, { recursive: true, force: true });
  await mkdir(context.gitDir, { recursive: true, mode: 0o700 });
  await git(context, { args: ['init', '--quiet', '--bare', '--template=', `--object-format=${algorithm}`] });
}

/** Fetches the tip of a ref without history, and returns its commit id. */
export async function fetchRef(context: GitContext, ref: string, signal: AbortSignal): Promise<string> {
  await fetch(context, 1, [`+${ref}:refs/source`], signal);
  return (await git(context, { args: ['rev-parse', 'refs/source^{commit}'] })).trim();
}

/** Returns the name that git and Flux use for the hash function that produced an object id. */
export function algorithmOf(id: string): 'sha1' | 'sha256' {
  return id.length === 64 ? 'sha256' : 'sha1';
}

/** Fetches one commit, unless the cache already has it. */
export async function fetchCommit(context: GitContext, id: string, signal: AbortSignal): Promise<void> {
  const ref = `refs/commits/${id}`;
  if ((await git(context, { args: ['for-each-ref', ref] })).length > 0) return;
  // Check that the remote responds, and ignore the result. If the remote is down, this lookup times out quickly,
  // whereas the download would wait for minutes.
  await lookUp(context, 'refs/heads/main', signal);
  try {
    await fetch(context, 1, [`+${id}:${ref}`], signal);
  } catch (error) {
    if (!messageOf(error).includes('unadvertised object')) throw error;
    // The remote refused to send the commit by its id. With git's older protocol, which a server behind a plain sshd
    // uses, only a commit at the tip of a ref can be requested. So fetch the full history of every ref, and look for
    // the commit there.
    const everyRef = [`+refs/heads/*:refs/history/${id}/heads/*`, `+refs/tags/*:refs/history/${id}/tags/*`];
    await fetch(context, ALL_HISTORY, everyRef, signal);
    await git(context, { args: ['update-ref', ref, id] }).catch(() => {
      throw error;
    });
  }
}

/** Fetches refs with their whole history. Each entry of `refs` is a refspec. */
export function fetchHistory(context: GitContext, refs: string[], signal: AbortSignal): Promise<void> {
  const allowed = context.maxBytes * HISTORY_FACTOR + PACK_OVERHEAD_BYTES;
  return fetchWithin(context, { flags: ['--update-shallow'], refs, allowed, signal });
}

function fetch(context: GitContext, depth: number, refs: string[], signal: AbortSignal): Promise<void> {
  const allowed = context.maxBytes * (depth === ALL_HISTORY ? HISTORY_FACTOR : 1) + PACK_OVERHEAD_BYTES;
  return fetchWithin(context, { flags: [`--depth=${depth}`], refs, allowed, signal });
}

/** Runs `git fetch`, and throws `LimitExceeded` once the download exceeds `allowed` bytes. */
export async function fetchWithin(
  context: GitContext,
  { flags, refs, allowed, signal }: { flags: string[]; refs: string[]; allowed: number; signal: AbortSignal },
): Promise<void> {
  await checkHost(context);
  // Each fetch adds a pack file, and `git gc` eventually merges the packs. Run it now, in the foreground. The download
  // is measured by how much the pack folder grows, so a merge in the background would count as part of the download.
  await git(context, { args: ['-c', 'gc.autoDetach=false', 'gc', '--auto', '--quiet'], signal });
  const args = ['fetch', '--quiet', ...flags, '--no-tags', '--no-auto-gc', '--', context.url, ...refs];
  const bound = { dir: join(context.gitDir, PACKS), allowed, signal };
  await withinBytes(context, bound, (ending) => git(context, { args, signal: ending, awaits: 'the download' }));
}

/** Returns the size of the repository's objects, both packed and loose. */
export async function cachedBytes(context: GitContext): Promise<number> {
  const counts = await git(context, { args: ['count-objects', '-v'] });
  return [...counts.matchAll(/^size(?:-pack)?: (\d+)$/gm)].reduce((sum, [, kib]) => sum + Number(kib) * 1024, 0);
}

export function packedBytes({ gitDir }: GitContext): Promise<number> {
  return bytesIn(join(gitDir, PACKS));
}

async function checkHost({ url, guard }: GitContext): Promise<void> {
  const hostname = isLocal(url) ? undefined : parseAddress(url)?.hostname;
  if (hostname === undefined) return;
  await refuseForbiddenHost(hostname, guard).catch((cause: unknown) => {
    if (!(cause instanceof FailureError)) throw cause;
    const message = `Could not fetch ${withoutCredentials(url)}: ${cause.failure.message}`;
    throw new FailureError(cause.failure.reason, { ...cause.failure, message }, { cause });
  });
}

/**
 * Runs `work`, and aborts it with `LimitExceeded` once `dir` has grown by more than `allowed` bytes. The folder's size
 * is polled because git has no limit on how much it writes.
 */
export async function withinBytes<T>(
  context: GitContext,
  { dir, allowed, signal }: { dir: string; allowed: number; signal: AbortSignal },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const before = await bytesIn(dir);
  const ending = new AbortController();
  const sizeCheck = (async (): Promise<boolean> => {
    while (!ending.signal.aborted) {
      await pause(SIZE_CHECK_INTERVAL_MS, ending.signal);
      if ((await bytesIn(dir)) - before <= allowed) continue;
      ending.abort();
      return true;
    }
    return false;
  })();
  const [outcome] = await Promise.allSettled([work(AbortSignal.any([signal, ending.signal]))]);
  ending.abort();
  if (await sizeCheck) throw tooLarge(context);
  if (outcome.status === 'rejected') throw outcome.reason;
  return outcome.value;
}

async function bytesIn(dir: string): Promise<number> {
  // Errors are ignored because git renames and removes files while they are being measured.
  const names = await readdir(dir).catch(() => []);
  const files = await Promise.all(names.map((name) => stat(join(dir, name)).catch(() => ({ size: 0 }))));
  return files.reduce((total, { size }) => total + size, 0);
}
