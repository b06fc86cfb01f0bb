// The types of the API's responses about Stacks.
import type { Account, AccountState, Ref } from '@terrapulse/api';
import type { Failure } from '@terrapulse/failures';
import type { Objections } from './policies';
import type { StackPreviewRow } from './pull-requests';
import type { RunRow } from './runs';

export interface StackRow extends Ref {
  /** The Stack's main state, followed by any of AwaitingApproval, Suspended and Deleting that also apply. */
  states: [AccountState, ...AccountState[]];
  reason: string;
  message: string;
  /**
   * The first of these times that applies: when the Stack's deletion began, when its drift was found, or when its Ready
   * condition last changed.
   */
  since: string;
  /** The `namespace/name` of each Stack that this Stack depends on. */
  dependsOn: string[];
}

/** The Stacks that have changed since the page last asked. The page sends `cursor` back with its next request. */
export interface StackChanges {
  cursor: string;
  /** True if the request's cursor was missing or out of date, so `put` lists every Stack. */
  isFullList: boolean;
  /** The Stacks that were added or changed. */
  put: StackRow[];
  /** The `namespace/name` of each Stack that was deleted. */
  gone: string[];
  /** The namespace that is watched, or undefined if all namespaces are. */
  namespace?: string;
}

export interface StackView {
  row: StackRow;
  account: Account;
  /** The name of the Run that caused `account.failure`, if a Run did. */
  failedRun?: string;
  lastRun?: string;
  /** What Policies have against the latest Run's plan. */
  objections?: Objections;
  /** True if no Run of any kind can start until `account.failure` is fixed. */
  isBlocked: boolean;
  isRecoverable: boolean;
  /**
   * The findings of the latest recovery Run, which imports what a killed apply left out of the state. Set while the
   * Stack still needs a recovery, and while a recovery's plan awaits approval.
   */
  recovery?: { run: string; summary: string };
  createdAt: string;
  source: string;
  path?: string;
  revision?: string;
  appliedRevision?: string;
  engine?: string;
  approval: string;
  driftPolicy: { action: string; interval: string };
  /** A value that changes whenever the outputs may have changed, so that the page knows when to fetch them again. */
  outputsStamp: string;
  /** The Stack's Runs, newest first. */
  runs: RunRow[];
  /** Set if the Stack has `spec.previews`, or if a pull request affects it through another Stack's outputs. */
  previews?: { rows: StackPreviewRow[]; failure?: Failure };
  mayRun: boolean;
}

/** One output of a Stack. A sensitive output has no `text`. */
export interface OutputRow {
  name: string;
  text?: string;
}
