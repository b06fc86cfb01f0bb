import type { SourceSize } from '../source/size';
import type { SourceEntry } from '../source/version';
import type { GitContext } from './command';
import type { LfsCache } from './lfs/cache';

/** One checked-out commit, of the top-level repository or of a submodule. */
export interface Checkout {
  /** The checkout's folder, relative to the source's root. */
  path: string;
  context: GitContext;
  commit: string;
  /** The checked-out branch. Undefined for a detached HEAD. */
  branch?: string;
  /** True if the control plane made the commit, so that the remote does not have it. */
  isOnlyInCache?: boolean;
}

/** A file of one repository or submodule. Its path is relative to the root of that repository. */
export interface TreeFile extends SourceEntry {
  size: number;
}

export interface CheckoutOptions {
  /** The cache for Git LFS objects. If undefined, LFS pointers are left as they are. */
  lfs: LfsCache | undefined;
  size: SourceSize;
  signal: AbortSignal;
}
