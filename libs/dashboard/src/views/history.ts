// The types of the API's responses about the record of applies.
import type { Changes, Ref } from '@terrapulse/api';

/** One apply, destroy or edit of the state, as `terrapulse history` lists it. */
export interface HistoryRow {
  id: string;
  stack: Ref;
  action: string;
  by: string;
  startedAt: string;
  outcome: string;
  reason?: string;
  run?: string;
  /** False if the Run is no longer in the store, where a newer Run may have taken its name. */
  isRunKept: boolean;
  revision?: string;
  /** Always an http or https URL. */
  pullRequest?: string;
  changes?: Changes;
  targets?: string[];
  addresses?: string[];
}

export interface HistoryView {
  /** Newest first. */
  rows: HistoryRow[];
  hasMore: boolean;
  /** Why entries are missing. */
  gaps: string[];
  /** The namespace that is watched, if the rows are those of all its Stacks. */
  namespace?: string;
  /** Set if the rows are from only this many Stacks, which changed last. */
  stacksRead?: number;
}
