import type { GitSpec } from '@terrapulse/api';
import type { Limits } from '@terrapulse/platform';
import { withoutCredentials } from '@terrapulse/text';
import type { Piece } from '../source/pieces';
import { SourceSize } from '../source/size';
import { versionOf, type SourceEntry, type SourceVersion } from '../source/version';
import type { Checkout } from './checkout';
import { readBlobs } from './command';
import type { GitHistory } from './history';
import { isInLfs, type LfsCache } from './lfs/cache';
import { listTree, type TreeOptions } from './tree';
import type { GitUsageDetector } from './usage-detector';

export interface CommitOptions extends Pick<TreeOptions, 'forSubmodule'> {
  spec: GitSpec;
  revision: string;
  limits: Limits;
  lfs: LfsCache;
  history: GitHistory;
  gitUsage: GitUsageDetector;
  signal: AbortSignal;
}

/** Returns a commit that is in the cache as a source, after fetching its submodules, LFS files and history. */
export async function versionOfCommit(top: Checkout, options: CommitOptions): Promise<SourceVersion> {
  const { spec, revision, lfs, signal, forSubmodule } = options;
  const { context, commit } = top;
  const what = `${withoutCredentials(spec.url)} at ${revision}`;
  const size = new SourceSize(what, options.limits);
  const wanted = { submodules: spec.submodules !== false, lfs: spec.lfs === false ? undefined : lfs };
  const { entries, emptyFolders, submodules } = await listTree(context, commit, {
    ...wanted,
    size,
    signal,
    forSubmodule,
  });
  async function* read(files: SourceEntry[]): AsyncGenerator<Piece> {
    const inGit = files.filter((file) => !isInLfs(file));
    yield* readBlobs(context, inGit);
    yield* lfs.read(files.filter(isInLfs));
  }
  const needsHistory = spec.history ?? (await options.gitUsage.findsUsageIn({ entries, read }));
  const history = await options.history.fetch(needsHistory ? [top, ...submodules] : [], signal);
  const isHistoryAutomatic = spec.history === undefined;
  return versionOf({ what, revision, entries, emptyFolders, read, ...history, isHistoryAutomatic });
}
