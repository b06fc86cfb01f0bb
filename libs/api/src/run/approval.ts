import { z } from 'zod';

/** A person's approval of a Run's plan. */
export const runApproval = z.strictObject({
  planId: z.string().min(1).max(64).describe('The id of the plan to approve. It must equal `status.plan.id`.'),
  approver: z
    .string()
    .min(1)
    .max(256)
    .describe('Who approves. On Kubernetes this must be the user name of whoever sets the field.'),
});
