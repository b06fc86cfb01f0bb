// What the server sends and the page shows. Only types, so the page's bundle takes nothing from here.
import type { Changes, Failure, Ref, RunPhase, Stage, Trigger } from '@terrapulse/api';

export type * from './run-views';

export interface Problem {
  /** `unauthorized`: the token is wrong. `unavailable`: the store cannot be reached. */
  kind: 'unauthorized' | 'forbidden' | 'missing' | 'unavailable' | 'refused' | 'failed';
  message: string;
}

export interface StorageView {
  /** Why no status can be stored, so that all of it may be out of date. */
  warning?: string;
}

export interface Session {
  /** A cluster's context, or a data directory. */
  target: string;
  user: string;
}

export type StackState = 'failed' | 'approval' | 'drifted' | 'working' | 'waiting' | 'suspended' | 'ready';

export interface StackRow extends Ref {
  state: StackState;
  reason: string;
  message: string;
  /** When it last became Ready, or stopped being so. */
  since: string;
  /** Their keys. */
  dependsOn: string[];
}

/** The Stacks that have changed since a cursor. */
export interface StackChanges {
  cursor: string;
  /** The cursor was of no use, so `put` is all of them. */
  whole: boolean;
  put: StackRow[];
  gone: string[];
  /** Unset: all. */
  namespace?: string;
  /** Why this may be out of date. */
  trouble?: Problem;
}

export interface RunRow extends Ref {
  phase: RunPhase;
  stage: Stage;
  trigger?: Trigger;
  message: string;
  startedAt: string;
  finishedAt?: string;
  changes?: Changes;
}

export interface StackView {
  row: StackRow;
  failure?: Failure;
  source: string;
  path?: string;
  revision?: string;
  appliedRevision?: string;
  engine?: string;
  approval: string;
  drift: { action: string; interval: string; checkedAt?: string; found?: string };
  pendingRun?: string;
  /** Changes when the outputs may have. */
  outputsStamp: string;
  /** Newest first. */
  runs: RunRow[];
  mayRun: boolean;
}

/** A sensitive one has no `json`. */
export interface OutputRow {
  name: string;
  json?: string;
}
