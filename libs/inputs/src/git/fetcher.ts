import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { GitSpec } from '@terrapulse/api';
import type { Credential, GitHubApp } from '@terrapulse/credentials';
import { FailureError } from '@terrapulse/failures';
import { isTooLarge } from '../source/size';
import type { Fetcher, SourceVersion } from '../source/version';
import { appOf, openContext, type GitAccess } from './access';
import { GitCache } from './cache';
import type { GitContext } from './command';
import { versionOfCommit } from './commit-version';
import { GitHistory } from './history';
import { LfsCache } from './lfs/cache';
import { algorithmOf, createCache, fetchCommit, fetchRef, lookUp, type RemoteRef } from './remote';
import { GitUsageDetector } from './usage-detector';

export interface GitOptions extends GitAccess {
  credential: Credential | undefined;
}

/**
 * How long the default branch's name is cached. If the remote switches to another default branch, the fetcher notices
 * after this time at the latest, or sooner if the old branch gets a new commit.
 */
const DEFAULT_BRANCH_MS = 10 * 60_000;

/** Fetches one ref of a repository. The files match those of a fresh clone, but no hook or filter program is run. */
export class GitFetcher implements Fetcher {
  private readonly spec: GitSpec;
  private readonly options: GitOptions;
  private readonly ref: string;
  private readonly app: GitHubApp | undefined;
  private readonly lfs: LfsCache;
  private readonly history: GitHistory;
  private readonly cache: GitCache;
  private defaultBranch: (RemoteRef & { seenAt: number }) | undefined;
  private readonly gitUsage = new GitUsageDetector();
  private wait: string | undefined;
  private opened: GitContext | undefined;
  /** The last commit that was too large, remembered so that each poll does not download it again. */
  private refused: { commit: string | undefined; error: FailureError } | undefined;

  constructor(spec: GitSpec, options: GitOptions) {
    this.spec = spec;
    this.options = options;
    this.ref = spec.tag ? `refs/tags/${spec.tag}` : spec.branch ? `refs/heads/${spec.branch}` : 'HEAD';
    this.app = appOf(options.credential, options);
    this.lfs = new LfsCache(join(options.dir, 'lfs'));
    this.cache = new GitCache(options.dir);
    this.history = new GitHistory(join(options.dir, 'history'), options.limits);
  }

  async fetch(previous: SourceVersion | undefined, signal: AbortSignal): Promise<SourceVersion> {
    try {
      return await this.fetchOnce(previous, signal);
    } catch (error) {
      const isRefusal = error instanceof FailureError && error.failure.reason === 'SourceAuthFailed';
      if (!this.app || !isRefusal) throw error;
      this.app.forgetToken();
      // If an earlier fetch succeeded, the GitHub App's token has probably been revoked since. Retry at once with a new
      // token.
      if (previous) return await this.fetchOnce(previous, signal);
      throw error;
    }
  }

  forgetCachedLookups(): void {
    this.defaultBranch = undefined;
  }

  describeWait(): string | undefined {
    return this.wait;
  }

  private async fetchOnce(previous: SourceVersion | undefined, signal: AbortSignal): Promise<SourceVersion> {
    const { spec, ref } = this;
    const isCached = previous !== undefined && existsSync(join(this.cache.gitDir, 'HEAD'));
    if (isCached && spec.commit) return previous;
    let context = await this.open(isCached, signal);
    if (!isCached) this.cache.reset();
    if (!isCached) await Promise.all([createCache(context, algorithmOf(spec.commit ?? '')), this.history.clear()]);
    const { commit, name } = spec.commit ? { commit: spec.commit, name: ref } : await this.lookUp(context, signal);
    const isSame = isCached && previous.revision === this.revisionOf(commit ?? '');
    if (isSame && !(await this.history.hasOtherTags(context, signal))) return previous;
    if (this.refused && this.refused.commit === commit) throw this.refused.error;
    this.refused = undefined;
    if (!isCached && algorithmOf(commit ?? '') === 'sha256') await createCache(context, 'sha256');
    if (this.cache.rotate()) {
      context = this.opened = { ...context, gitDir: this.cache.gitDir };
      await createCache(context, algorithmOf(commit ?? ''));
    }
    try {
      const version = await this.download(context, name, signal);
      await this.cache.noteFetched(context);
      return version;
    } catch (error) {
      if (isTooLarge(error)) this.refused = { commit, error };
      throw error;
    } finally {
      await this.lfs.prune(previous?.entries ?? []);
    }
  }

  /**
   * Looks up the commit of the ref that the source follows. Looking up HEAD is costly, because the remote then lists
   * every ref. So the name of the default branch is remembered, and that branch is looked up instead. HEAD is looked up
   * again when the branch's commit changes, or after `DEFAULT_BRANCH_MS`.
   */
  private async lookUp(context: GitContext, signal: AbortSignal): Promise<RemoteRef> {
    const known = this.defaultBranch;
    const isFresh = known !== undefined && Date.now() - known.seenAt < DEFAULT_BRANCH_MS;
    if (isFresh && (await lookUp(context, known.name, signal)).commit === known.commit) return known;
    const found = await lookUp(context, this.ref, signal);
    this.defaultBranch = this.ref === 'HEAD' && found.name !== 'HEAD' ? { ...found, seenAt: Date.now() } : undefined;
    return found;
  }

  private async download(context: GitContext, name: string, signal: AbortSignal): Promise<SourceVersion> {
    const { spec, lfs } = this;
    if (spec.commit) await fetchCommit(context, spec.commit, signal);
    const commit = spec.commit ?? (await fetchRef(context, this.ref, signal));
    const revision = this.revisionOf(commit);
    const top = { path: '.', context, commit, branch: /^refs\/heads\/(.+)$/.exec(name)?.[1] };
    const { history, gitUsage, options } = this;
    return versionOfCommit(top, { spec, revision, limits: options.limits, lfs, history, gitUsage, signal });
  }

  private revisionOf(commit: string): string {
    const { spec } = this;
    return `${spec.commit ? '' : `${spec.tag ?? spec.branch ?? 'HEAD'}@`}${algorithmOf(commit)}:${commit}`;
  }

  private async open(isCached: boolean, signal: AbortSignal): Promise<GitContext> {
    const credential = (await this.app?.credential(signal)) ?? this.options.credential;
    if (isCached && this.opened && this.opened.credentials[0] === credential) return this.opened;
    const context = await openContext({ url: this.spec.url, gitDir: this.cache.gitDir }, credential, this.options);
    return (this.opened = { ...context, onWait: (wait) => (this.wait = wait) });
  }
}
