import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { canonicalJson, type GitSpec } from '@terrapulse/api';
import { KeyedSemaphore } from '@terrapulse/controller';
import type { Credential, GitHubApp } from '@terrapulse/credentials';
import { FailureError } from '@terrapulse/failures';
import { MIB, nameSome } from '@terrapulse/text';
import type { SourceVersion } from '../source/version';
import { appOf, openContext, type GitAccess } from './access';
import { git, type GitContext } from './command';
import { versionOfCommit } from './commit-version';
import { GitHistory } from './history';
import { LfsCache } from './lfs/cache';
import { algorithmOf, cachedBytes, createCache, fetchHistory } from './remote';
import { GitUsageDetector } from './usage-detector';

export interface MergeOptions extends GitAccess {
  /** Returns the current credential. It is asked for before each use, because it may expire. */
  credential: () => Promise<Credential | undefined>;
}

export interface MergeRequest {
  baseBranch: string;
  /** The commit of the base branch to merge into. By default, the branch's newest commit. */
  base?: string;
  /** The ref at which the remote has `head`. */
  headRef: string;
  head: string;
}

export interface Merge {
  base: string;
  before: SourceVersion;
  after: SourceVersion;
  /** False once the clone from which the two versions read their files has been replaced. */
  isReadable: () => boolean;
}

/** The exit code with which `git merge-tree` reports conflicts, and `git merge-base` finds no common commit. */
const NEGATIVE_ANSWER = 1;
/** The clone is made again once it is this many times the limit on a source's size. One fetch may bring half of that. */
const MAX_CLONE_FACTOR = 16;
const CLONE_SLACK_BYTES = 64 * MIB;
/** With a fixed author and time, merging the same two commits always gives the same commit. */
const MERGE_IDENTITY = Object.fromEntries(
  ['AUTHOR', 'COMMITTER'].flatMap((role) => [
    [`GIT_${role}_NAME`, 'Terrapulse'],
    [`GIT_${role}_EMAIL`, 'terrapulse@localhost'],
    [`GIT_${role}_DATE`, '2000-01-01T00:00:00Z'],
  ]),
);

/**
 * Merges pull requests into their base branches, in a bare repository with the full history of those branches. A
 * forge's own merge ref is not used, because it goes out of date silently, and not every forge has one.
 */
export class GitMerges {
  private readonly spec: GitSpec;
  private readonly options: MergeOptions;
  private readonly lfs: LfsCache;
  private readonly history: GitHistory;
  private readonly gitUsage = new GitUsageDetector();
  private readonly turns = new KeyedSemaphore();
  private app: { keys: string; app: GitHubApp | undefined } | undefined;
  private opened: { credential: string; context: GitContext } | undefined;
  /** The last base commit's files. Most pull requests have the same base. */
  private lastBase: { commit: string; version: SourceVersion; submodules: Set<string> } | undefined;
  /** Counts the clones that have been made. */
  private generation = 0;
  /** True if the clone has grown too large, or if a fetch has failed and may have left it damaged. */
  private mustStartAfresh = false;

  constructor(spec: GitSpec, options: MergeOptions) {
    this.spec = spec;
    this.options = options;
    this.lfs = new LfsCache(join(options.dir, 'lfs'));
    this.history = new GitHistory(join(options.dir, 'history'), options.limits);
  }

  /** Returns the source before and after the merge. Throws `MergeConflict` if git cannot merge the two commits. */
  merge(request: MergeRequest, signal: AbortSignal): Promise<Merge> {
    const { baseBranch, headRef, head } = request;
    return this.inTurn(head, signal, async (context) => {
      const isCached = request.base !== undefined && (await hasCommits(context, [request.base, head]));
      const refs = [`+refs/heads/${baseBranch}:refs/base`, `+${headRef}:refs/head`];
      if (!isCached) await this.fetch(context, refs, signal);
      const base = request.base ?? (await git(context, { args: ['rev-parse', 'refs/base^{commit}'] })).trim();
      if (!(await hasCommits(context, [base, head]))) {
        throw new FailureError('SourceUnreachable', {
          message: `The repository does not have commit ${head} at ${headRef}, or ${base} on ${baseBranch}.`,
          hint: 'None is needed just after a push. If the base branch was rewritten, ask for a new preview.',
        });
      }
      const commit = await mergeCommits(context, { baseBranch, base, head }, signal);
      const { spec, lfs, history, gitUsage } = this;
      const shared = { limits: this.options.limits, lfs, history, gitUsage, signal };
      const revisionOf = (ref: string, id: string): string => `${ref}@${algorithmOf(id)}:${id}`;
      if (this.lastBase?.commit !== base) {
        const submodules = new Set<string>();
        const forSubmodule = (inherited: GitContext): GitContext => {
          submodules.add(inherited.url);
          return inherited;
        };
        const version = await versionOfCommit(
          { path: '.', context, commit: base },
          { ...shared, spec: { ...spec, history: false }, revision: revisionOf(baseBranch, base), forSubmodule },
        );
        this.lastBase = { commit: base, version, submodules };
      }
      const { version: before, submodules } = this.lastBase;
      // A submodule that the pull request adds is fetched without the credential. Otherwise its author could read any
      // repository that the credential can read.
      const { credentials, env } = await openContext(context, undefined, {
        ...this.options,
        dir: join(this.options.dir, 'anonymous'),
      });
      const forSubmodule = (inherited: GitContext): GitContext =>
        submodules.has(inherited.url) ? inherited : { ...inherited, credentials, env };
      const after = await versionOfCommit(
        { path: '.', context, commit, branch: baseBranch, isOnlyInCache: true },
        { ...shared, spec, revision: revisionOf(headRef, head), forSubmodule },
      );
      const { generation } = this;
      return { base, before, after, isReadable: () => this.generation === generation };
    });
  }

  /** Whether `commit` of a branch is `ancestor`, or comes after it. */
  contains(
    { branch, commit, ancestor }: Record<'branch' | 'commit' | 'ancestor', string>,
    signal: AbortSignal,
  ): Promise<boolean> {
    return this.inTurn(commit, signal, async (context) => {
      if (!(await hasCommits(context, [commit, ancestor])))
        await this.fetch(context, [`+refs/heads/${branch}:refs/base`], signal);
      return (
        (await hasCommits(context, [commit, ancestor])) && (await mergeBase(context, commit, ancestor)) === ancestor
      );
    });
  }

  /** Deletes the cache, once the work that is under way has ended. */
  close(): Promise<void> {
    return this.turns.run('', undefined, () => rm(this.options.dir, { recursive: true, force: true }));
  }

  private inTurn<T>(commit: string, signal: AbortSignal, work: (context: GitContext) => Promise<T>): Promise<T> {
    return this.turns.run('', signal, async () => {
      const context = await this.open(signal);
      if (this.mustStartAfresh || !existsSync(join(context.gitDir, 'HEAD'))) {
        this.generation++;
        this.lastBase = undefined;
        await Promise.all([this.history.clear(), rm(join(this.options.dir, 'lfs'), { recursive: true, force: true })]);
        await createCache(context, algorithmOf(commit));
        this.mustStartAfresh = false;
      }
      return work(context).catch((error: unknown) => {
        if (error instanceof FailureError && error.failure.reason === 'SourceAuthFailed') this.app?.app?.forgetToken();
        throw error;
      });
    });
  }

  private async fetch(context: GitContext, refs: string[], signal: AbortSignal): Promise<void> {
    await fetchHistory(context, refs, signal).catch((error: unknown) => {
      const reason = error instanceof FailureError ? error.failure.reason : undefined;
      this.mustStartAfresh = reason !== 'SourceNotFound' && reason !== 'SourceAuthFailed';
      throw error;
    });
    this.mustStartAfresh = (await cachedBytes(context)) > MAX_CLONE_FACTOR * context.maxBytes + CLONE_SLACK_BYTES;
  }

  private async open(signal: AbortSignal): Promise<GitContext> {
    const given = await this.options.credential();
    const keys = canonicalJson([given]);
    // A credential that already has a password needs no exchange for a token.
    if (this.app?.keys !== keys)
      this.app = { keys, app: given?.data['password'] ? undefined : appOf(given, this.options) };
    const credential = (await this.app.app?.credential(signal)) ?? given;
    if (this.opened?.credential !== canonicalJson([credential])) {
      const place = { url: this.spec.url, gitDir: join(this.options.dir, 'git') };
      this.opened = {
        credential: canonicalJson([credential]),
        context: await openContext(place, credential, this.options),
      };
    }
    return this.opened.context;
  }
}

async function hasCommits(context: GitContext, commits: string[]): Promise<boolean> {
  const input = commits.map((id) => `${id}\n`).join('');
  return (
    (await git(context, { args: ['cat-file', '--batch-check=%(objecttype)'], input })) ===
    'commit\n'.repeat(commits.length)
  );
}

async function mergeBase(context: GitContext, one: string, other: string): Promise<string> {
  return (await git(context, { args: ['merge-base', one, other], alsoSucceedsWith: NEGATIVE_ANSWER })).trim();
}

async function mergeCommits(
  context: GitContext,
  { baseBranch, base, head }: Record<'baseBranch' | 'base' | 'head', string>,
  signal: AbortSignal,
): Promise<string> {
  const common = await mergeBase(context, base, head);
  if (common === base) return head;
  if (common === '')
    throw new FailureError('MergeConflict', {
      message: `The pull request has no commit in common with ${baseBranch}.`,
    });
  const args = ['merge-tree', '--write-tree', '--name-only', '-z', base, head];
  const [result = '', messages] = (await git(context, { args, signal, alsoSucceedsWith: NEGATIVE_ANSWER })).split(
    '\0\0',
  );
  const [tree = '', ...conflicts] = result.split('\0').filter(Boolean);
  // git prints messages after the list of files only if the merge has conflicts. Some conflicts concern no one file.
  if (messages !== undefined) {
    const files = conflicts.length > 0 ? ` in ${nameSome(conflicts)}` : '';
    throw new FailureError('MergeConflict', { message: `The pull request conflicts with ${baseBranch}${files}.` });
  }
  const commitTree = ['commit-tree', '--no-gpg-sign', '-p', base, '-p', head, '-m', 'Merge for a preview', tree];
  return (await git(context, { args: commitTree, env: MERGE_IDENTITY })).trim();
}
