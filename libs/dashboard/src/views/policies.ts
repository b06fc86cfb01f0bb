// The types of the API's responses about Policies, Notifiers and StackSets.
import type { FolderProblem, PolicyFinding, PolicyStatus, Ref } from '@terrapulse/api';
import type { Failure } from '@terrapulse/failures';
import type { Review } from '@terrapulse/plan-groups/views';

export interface StatusRow extends Ref {
  /** Unset until the control plane has examined the current spec. */
  isReady?: boolean;
  message?: string;
  failure?: Failure;
}

export interface PolicyRow extends StatusRow, Pick<PolicyStatus, 'stacks' | 'rules' | 'window'> {
  protect?: string[];
  /** Each window, in words. */
  windows?: string[];
}

export interface NotifierRow extends StatusRow {
  format: string;
  /** Unset means every event. */
  on?: string[];
}

export interface StackSetRow extends StatusRow {
  revision?: string;
  stacks?: number;
  problems: FolderProblem[];
  warnings: string[];
}

export interface Rows<T> {
  rows: T[];
  /** The namespace that is watched, or undefined if all namespaces are. */
  namespace?: string;
}

/** The denials and holds of one Run's plan. */
export interface Objections {
  run: string;
  findings: PolicyFinding[];
}

export interface ReviewView extends Review {
  /** By the id of a group: what Policies found in its plans, and in the plans of which Stacks. */
  findings: Record<string, (PolicyFinding & { stacks: string[] })[]>;
  /** The Stacks whose latest plan a Policy has denied. */
  denied: (Ref & Objections)[];
  /** The namespaces of the plans in which the person may change Runs. */
  approvable: string[];
}
