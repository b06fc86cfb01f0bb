import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, MIB } from '@terrapulse/api';
import { pause } from '@terrapulse/platform';
import { git, tooLarge, type GitContext } from './git-command';

/** git's own value for a depth with no limit. */
const ALL_HISTORY = 2 ** 31 - 1;
/** How many times the limit on a source its whole history may take. */
const HISTORY_FACTOR = 8;
/** For trees, the index, and content that compression makes a little larger. */
const PACK_OVERHEAD_BYTES = 32 * MIB;
const WEIGH_EVERY_MS = 100;

/** Resolves to its commit. */
export async function fetchRef(context: GitContext, ref: string, signal: AbortSignal): Promise<string> {
  await fetch(context, 1, [`+${ref}:refs/source`], signal);
  return (await git(context, { args: ['rev-parse', 'refs/source^{commit}'] })).trim();
}

/** Fetches one commit, unless it is there already. */
export async function fetchCommit(context: GitContext, id: string, signal: AbortSignal): Promise<void> {
  const ref = `refs/commits/${id}`;
  if ((await git(context, { args: ['for-each-ref', ref] })).length > 0) return;
  try {
    await fetch(context, 1, [`+${id}:${ref}`], signal);
  } catch (error) {
    if (!messageOf(error).includes('unadvertised object')) throw error;
    // A host on git's older protocol, as plain sshd is, gives only what a ref leads to.
    const everyRef = [`+refs/heads/*:refs/history/${id}/heads/*`, `+refs/tags/*:refs/history/${id}/tags/*`];
    await fetch(context, ALL_HISTORY, everyRef, signal);
    await git(context, { args: ['update-ref', ref, id] }).catch(() => {
      throw error;
    });
  }
}

/** git has no bound on a download, and a tree can be listed only once all of it is here. So the disk is watched. */
async function fetch(context: GitContext, depth: number, refs: string[], signal: AbortSignal): Promise<void> {
  const allowed = context.maxBytes * (depth === ALL_HISTORY ? HISTORY_FACTOR : 1) + PACK_OVERHEAD_BYTES;
  // Each fetch adds a pack. git would join them in the background, where that would count as a download.
  await git(context, { args: ['-c', 'gc.autoDetach=false', 'gc', '--auto', '--quiet'], signal });
  const before = await packBytes(context);
  const ending = new AbortController();
  const weighing = (async (): Promise<boolean> => {
    while (!ending.signal.aborted) {
      await pause(WEIGH_EVERY_MS, ending.signal);
      if ((await packBytes(context)) - before <= allowed) continue;
      ending.abort();
      return true;
    }
    return false;
  })();
  const args = ['fetch', '--quiet', `--depth=${depth}`, '--no-tags', '--no-auto-gc', '--', context.url, ...refs];
  const [fetched] = await Promise.allSettled([
    git(context, { args, signal: AbortSignal.any([signal, ending.signal]) }),
  ]);
  ending.abort();
  if (await weighing) throw tooLarge(context);
  if (fetched.status === 'rejected') throw fetched.reason;
}

async function packBytes({ gitDir }: GitContext): Promise<number> {
  const dir = join(gitDir, 'objects/pack');
  // git renames and removes files meanwhile.
  const names = await readdir(dir).catch(() => []);
  const files = await Promise.all(names.map((name) => stat(join(dir, name)).catch(() => ({ size: 0 }))));
  return files.reduce((total, { size }) => total + size, 0);
}
