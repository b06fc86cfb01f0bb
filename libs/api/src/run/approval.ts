import { z } from 'zod';
import { namespaceName, objectName } from '../schema/fields';

/** The most plans that one approval can wait for. */
export const MAX_AWAITED_PLANS = 100;

const planId = z.string().min(1).max(64);

export const planRef = z.strictObject({
  namespace: namespaceName.describe("The Run's namespace."),
  stack: objectName.describe("The Run's Stack."),
  run: objectName.describe('The Run that made the plan.'),
  planId: planId.describe("The plan's id."),
});
/** Names one saved plan. */
export type PlanRef = z.infer<typeof planRef>;

const awaitedPlan = planRef.extend({
  required: z
    .boolean()
    .optional()
    .describe(
      'True if a dependency between the two Stacks requires this plan to be applied first. Any other plan is passed over if it is superseded.',
    ),
});
export type AwaitedPlan = z.infer<typeof awaitedPlan>;

const wave = z.strictObject({
  rollout: z
    .string()
    .min(1)
    .max(64)
    .describe('An id that is shared by the approvals that were given together, and is never used again.'),
  number: z.int().min(1).describe("The number of this plan's wave, from 1."),
  after: z
    .array(awaitedPlan)
    .max(MAX_AWAITED_PLANS)
    .describe('The plans to apply first: those of the previous wave, and those of the dependencies.'),
});
export type Wave = z.infer<typeof wave>;

/** A person's approval of a Run's plan. */
export const runApproval = z.strictObject({
  planId: planId.describe('The id of the plan to approve. It must equal `status.plan.id`.'),
  approver: z
    .string()
    .min(1)
    .max(256)
    .describe('Who approves. On Kubernetes this must be the user name of whoever sets the field.'),
  wave: wave.optional().describe('Makes the plan wait for other plans. `terrapulse approve --group ID` sets it.'),
});

export const waveStatus = z.object({
  rollout: z.string().describe('The `spec.approval.wave.rollout` that this status is about.'),
  state: z
    .enum(['Waiting', 'Due', 'Stopped'])
    .describe(
      '`Due` once the earlier plans are applied. `Stopped` if one was not, or if a plan of the same wave has failed. That voids the approval, and is final.',
    ),
  cause: z.string().optional().describe('What stopped the waves.'),
});
export type WaveStatus = z.infer<typeof waveStatus>;
