import { z } from 'zod';
import {
  API_VERSION,
  GROUP,
  REFRESH_REQUESTED_AT_ANNOTATION,
  type Resource,
  type ResourceType,
} from '../meta/resource';
import { conditions, failureStatus } from '../schema/status-fields';
import type { StackSetSpecInput } from './spec';

/** On a Stack that belongs to a StackSet. The value is the set's name. A set changes no Stack without this label. */
export const STACK_SET_LABEL = `${GROUP}/stack-set`;
/** On the Stack that lists a set's Terragrunt units. The value is the set's name. */
export const UNITS_OF_LABEL = `${GROUP}/units-of`;
/** On a Stack of a set, if its folder is several Stacks. The value is the workspace or the variables file's name. */
export const VARIANT_ANNOTATION = `${GROUP}/variant`;
/** On a Stack that its set no longer generates, and has therefore suspended. The value says why. */
export const VANISHED_ANNOTATION = `${GROUP}/vanished`;
/** On a Stack whose folder exists only in pull requests. The value lists their PullRequests, separated by commas. */
export const PROPOSED_ANNOTATION = `${GROUP}/proposed-by`;
/** On a Stack. Until the Stack has applied a plan, each plan waits for a person. The value says why. */
export const HOLD_FIRST_PLAN_ANNOTATION = `${GROUP}/hold-first-plan`;

const folderFields = {
  path: z.string().describe("The folder, relative to the source's root."),
  variant: z.string().optional().describe('The variant, if the folder is several Stacks.'),
  stack: z.string().optional().describe("The Stack's name."),
};

const problem = z.object({
  ...folderFields,
  reason: z
    .enum(['Refused', 'Vanished'])
    .describe('`Refused`: no Stack was made or changed for the folder. `Vanished`: its Stack has been suspended.'),
  message: z.string().describe('What is wrong, and how to fix it.'),
});
export type FolderProblem = z.infer<typeof problem>;

const change = z.object({
  ...folderFields,
  action: z.enum(['Create', 'Update', 'Move', 'Destroy', 'Suspend', 'Skip']).describe('What the set would do.'),
  mode: z.string().optional().describe("The Stack's `approval.mode`."),
  watchPaths: z.array(z.string()).optional().describe('What the Stack would watch. Unset for the whole source.'),
  dependsOn: z.array(z.string()).optional().describe('The Stacks that it would depend on.'),
  message: z.string().optional().describe('Why the folder is skipped, or why its first plan would be held.'),
});
export type FolderChange = z.infer<typeof change>;

const keptName = z.object({
  ...folderFields,
  stack: z.string().describe("The Stack's name."),
  origin: z.string().describe("The folder's path for the placeholders in `backend` and `workspace`."),
});
export type KeptName = z.infer<typeof keptName>;

export const stackSetStatus = z.object({
  observedGeneration: z.int().optional().describe('The `metadata.generation` that this status is about.'),
  lastHandledRefresh: z
    .string()
    .optional()
    .describe(
      'The last value of the `terrapulse.dev/refresh-requested-at` annotation that the control plane has handled.',
    ),
  conditions: conditions
    .optional()
    .describe(
      "One condition, `Ready`. It is True when every folder has its Stack. It says nothing about those Stacks' Runs.",
    ),
  failure: failureStatus.optional().describe('Why the source could not be scanned. No Stack is removed meanwhile.'),
  revision: z.string().optional().describe('The version of the source that was last scanned.'),
  stacks: z.int().optional().describe('How many Stacks the set generates from that version.'),
  problems: z.array(problem).optional().describe('The first 50 folders that need a person.'),
  keptNames: z
    .array(keptName)
    .optional()
    .describe(
      'The Stacks that the template would name differently today, as after a rename. If one is deleted, it is made again with the same name and state.',
    ),
  warnings: z.array(z.string()).optional().describe('The patterns in the spec that match no folder.'),
  changes: z.array(change).optional().describe('In a dry run, the first 500 things that the set would do.'),
});
export type StackSetStatus = z.infer<typeof stackSetStatus>;

export interface StackSet extends Resource {
  kind: 'StackSet';
  /** The spec as it was stored. `stackSetSpec` validates it and fills in the defaults. */
  spec: StackSetSpecInput;
  status?: StackSetStatus;
}

export const STACK_SETS: ResourceType<StackSet> = { apiVersion: API_VERSION, kind: 'StackSet', plural: 'stacksets' };

/** Whether the set has finished with its current spec, and with the latest request to fetch its source again. */
export function hasScanned({ metadata, status }: StackSet): boolean {
  return (
    status !== undefined &&
    status.observedGeneration === metadata.generation &&
    status.lastHandledRefresh === metadata.annotations?.[REFRESH_REQUESTED_AT_ANNOTATION] &&
    status.conditions?.[0]?.status !== 'Unknown'
  );
}

/** Whether a set keeps the Stack suspended, because its folder has vanished or exists only in a pull request. */
export function isSuspendedBySet({ metadata: { labels, annotations } }: Resource): boolean {
  const isMarked = [VANISHED_ANNOTATION, PROPOSED_ANNOTATION].some((mark) => annotations?.[mark] !== undefined);
  return isMarked && labels?.[STACK_SET_LABEL] !== undefined;
}
