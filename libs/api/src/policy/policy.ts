import { z } from 'zod';
import { API_VERSION, type Resource, type ResourceType } from '../meta/resource';
import { time } from '../schema/fields';
import { conditions, failureStatus } from '../schema/status-fields';
import type { policySpec } from './spec';

export const policyStatus = z.object({
  observedGeneration: z.int().optional().describe('The `metadata.generation` that this status is about.'),
  conditions: conditions
    .optional()
    .describe('One condition, `Ready`. While it is False, no plan of a Stack that the Policy covers is applied.'),
  failure: failureStatus.optional().describe('What is wrong with the Policy.'),
  stacks: z.int().optional().describe('How many Stacks the Policy covers.'),
  rules: z.array(z.string()).optional().describe('The first 100 Rego rules that judge plans, such as `main.deny`.'),
  window: z
    .object({
      open: z.boolean().describe("Whether the Policy's windows let an apply start now."),
      until: time.optional().describe('When that next changes.'),
    })
    .optional()
    .describe('Set if the Policy has `windows`.'),
});
export type PolicyStatus = z.infer<typeof policyStatus>;

export interface Policy extends Resource {
  kind: 'Policy';
  /** The spec as it was stored. `policySpec` validates it and fills in the defaults. */
  spec: z.input<typeof policySpec>;
  status?: PolicyStatus;
}

export const POLICIES: ResourceType<Policy> = { apiVersion: API_VERSION, kind: 'Policy', plural: 'policies' };
