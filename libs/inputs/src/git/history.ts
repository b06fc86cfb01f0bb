// The copy of the source on a runner has either a `.git` with the whole history, or no `.git` at all. It is never a
// shallow clone, because there `git describe`, `git rev-list --count` and `git log -- PATH` would succeed but give
// wrong answers.
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { sha256 } from '@terrapulse/api';
import type { Limits } from '@terrapulse/platform';
import { formatBytes } from '@terrapulse/text';
import { isTooLarge } from '../source/size';
import type { Listing } from '../source/version';
import type { Checkout } from './checkout';
import { git } from './command';
import { readGitFolders, type CheckoutWithRefs } from './dot-git';
import { algorithmOf, createCache, fetchWithin, listTags, packedBytes } from './remote';

/**
 * A source's files and its git history go into one archive, whose size is limited by `packedSourceBytes`. The history
 * may use this fraction of that limit.
 */
const SHARE_OF_A_SNAPSHOT = 1 / 4;
const REFS = ['+refs/heads/*:refs/remotes/origin/*', '+refs/tags/*:refs/tags/*'];

/** Fetches and caches the full history of all branches and tags of one source and its submodules. */
export class GitHistory {
  private readonly dir: string;
  private readonly maxBytes: number;
  /** The top-level repository's tags at the last fetch. Undefined if no history was fetched. */
  private tags: string[] | undefined;
  /** Set once the history has exceeded the limit. A history only grows, so it is not downloaded again to check. */
  private isTooLarge = false;

  constructor(dir: string, { packedSourceBytes }: Limits) {
    this.dir = dir;
    this.maxBytes = Math.floor(packedSourceBytes * SHARE_OF_A_SNAPSHOT);
  }

  /**
   * Fetches the history, and returns a reader for the `.git` folders, or a warning if the history is too large. The
   * top-level checkout must come first in `checkouts`. If `checkouts` is empty, the copy of the source gets no `.git`.
   */
  async fetch(checkouts: Checkout[], signal: AbortSignal): Promise<Pick<Listing, 'readGitFolders' | 'warnings'>> {
    this.tags = undefined;
    if (checkouts.length === 0) return {};
    const fetched = this.isTooLarge ? undefined : await this.fetchAll(checkouts, signal);
    this.isTooLarge = fetched === undefined;
    this.tags = fetched?.[0]?.refs.filter((line) => line.includes(' refs/tags/')).sort();
    if (fetched) return { readGitFolders: () => readGitFolders(fetched) };
    const warning = `The workspace has no .git, because the repository's history is larger than ${formatBytes(this.maxBytes)}, a quarter of the limit packedSourceBytes. Raise that if the module runs git, or else set spec.source.git.history to false.`;
    return { warnings: [warning] };
  }

  /**
   * Whether the remote's tags have changed since the last fetch. Tags are checked separately because a release's tag is
   * often pushed later than its commit.
   */
  async hasOtherTags(context: Checkout['context'], signal: AbortSignal): Promise<boolean> {
    return this.tags !== undefined && this.tags.join() !== (await listTags(context, signal)).sort().join();
  }

  async clear(): Promise<void> {
    await rm(this.dir, { recursive: true, force: true });
  }

  /** Fetches the history of every checkout. Returns undefined if their combined size exceeds the limit. */
  private async fetchAll(checkouts: Checkout[], signal: AbortSignal): Promise<CheckoutWithRefs[] | undefined> {
    const fetched: CheckoutWithRefs[] = [];
    let allowed = this.maxBytes;
    for (const checkout of checkouts) {
      const { commit } = checkout;
      const context = { ...checkout.context, gitDir: join(this.dir, sha256(checkout.context.url)) };
      if (!existsSync(context.gitDir)) await createCache(context, algorithmOf(commit));
      try {
        await fetchWithin(context, { flags: ['--prune', '--update-shallow'], refs: REFS, allowed, signal });
        // Fetch the commit too, since it may be on no branch. git does not download a commit that it already has.
        const holder = checkout.isOnlyInCache
          ? { ...context, url: checkout.context.gitDir, mayReadFiles: true }
          : context;
        await fetchWithin(holder, { flags: ['--update-shallow'], refs: [`+${commit}:refs/source`], allowed, signal });
      } catch (error) {
        if (isTooLarge(error)) return undefined;
        throw error;
      }
      if ((allowed -= await packedBytes(context)) < 0) return undefined;
      const args = ['for-each-ref', '--format=%(objectname) %(refname)', 'refs/remotes', 'refs/tags'];
      fetched.push({ ...checkout, context, refs: (await git(context, { args, signal })).split('\n').filter(Boolean) });
    }
    return fetched;
  }
}
