// The dashboard's page imports this file, so it must export nothing but types.
import type { Changes, PlanRef } from '@terrapulse/api';

export type PlanAction =
  'delete' | 'replace' | 'forget' | 'update' | 'create' | 'import' | 'move' | 'read' | 'drift' | 'other';

export interface PlanSection {
  action: PlanAction;
  /** The resource's address, or a caption such as "Outputs". */
  title: string;
  lines: string[];
}

/** An attribute whose value is not the same in all the plans of a group. */
export interface VaryingValue {
  /** The resource's address, or "Outputs". */
  subject: string;
  /** The path to the attribute, after its mark if it changes: `+ tags.team`. */
  attribute: string;
  /** The rarest value comes first. Stacks are given as `namespace/name`. */
  values: { value: string; stacks: string[] }[];
}

/** Waiting plans that take the same actions on the same addresses and attributes. */
export interface PlanGroup {
  /** A hash of `plans`, so it stands for exactly those saved plans. */
  id: string;
  /** What the plans do, such as "197 plans: 1 to update". */
  title: string;
  plans: PlanRef[];
  /** The changes of each plan. */
  changes: Changes;
  isDestructive: boolean;
  /** What sets these plans apart from ordinary ones, such as a hold. */
  cautions: string[];
  /** Other things that a reviewer should know, such as why an earlier approval stopped. */
  notes: string[];
  /** The diff of the first plan. If it is empty, the plan cannot be shown, and is not to be approved as a group. */
  diff: PlanSection[];
  varying: VaryingValue[];
}

export interface Review {
  /** Destructive groups come first, then those with cautions, and then the largest. */
  groups: PlanGroup[];
  /** Sentences about the Stacks whose plans are not listed yet, or are approved already. */
  notes: string[];
}

/** What came of approving a group. */
export interface GroupApproval {
  /** The approved plans, in the order in which they apply. */
  waves: PlanRef[][];
  skipped: { plan: PlanRef; why: string }[];
}
