import type { Failure } from '@terrapulse/failures';
import { z } from 'zod';
import { time } from '../schema/fields';
import { changes } from '../schema/status-fields';

const state = z.enum(['Ready', 'Working', 'AwaitingApproval', 'Drifted', 'Waiting', 'Suspended', 'Deleting', 'Failed']);
export type AccountState = z.infer<typeof state>;

const waitsFor = z.enum(['Run', 'Source', 'Approval', 'Window', 'Resume', 'Stacks', 'Retry', 'Fix', 'ControlPlane']);

const action = z.object({
  verb: z.string().describe('The `terrapulse` command, such as `approve` or `state unlock`.'),
  namespace: z.string().describe('The namespace of the Stack or Run that the command acts on.'),
  name: z.string().describe('The name of the Stack or Run that the command acts on.'),
  command: z.string().describe('The whole command line, as it is quoted in `fix`, `next` or `suspended`.'),
});
export type AccountAction = z.infer<typeof action>;

const blockers = z.object({
  direct: z
    .array(z.string())
    .describe(
      'The direct dependencies that this Stack is waiting for. If this Stack is being destroyed, the list instead has the Stacks that depend on it, which must be destroyed first.',
    ),
  root: z
    .string()
    .optional()
    .describe(
      "The Stack that causes the wait. If this Stack waits for B, and B waits for C, the value is C. Unset if this Stack's namespace is not allowed to refer to that Stack.",
    ),
  message: z.string().describe('Names the blocking Stack and says what is wrong with it.'),
  needsPerson: z
    .boolean()
    .optional()
    .describe('True if the blocking Stack has failed, is suspended or waits for approval.'),
});
export type Blockers = z.infer<typeof blockers>;

const waitingPlan = z.object({
  run: z.string().describe('The Run that made the plan.'),
  id: z.string().describe('The plan id to approve.'),
  changes: changes.describe('How many changes the plan makes, by action.'),
  heldBecause: z
    .string()
    .optional()
    .describe(
      'Why the plan still needs approval, even though the approval mode is automatic or an approval was already given.',
    ),
  expiresAt: time.optional().describe('When the plan expires and a new plan replaces it.'),
});
export type WaitingPlan = z.infer<typeof waitingPlan>;

const drift = z.object({
  result: z
    .enum(['None', 'Found', 'Outdated', 'Failed'])
    .optional()
    .describe(
      'The result of the last drift check. `Outdated` means that the check found drift, but the source or inputs have changed since.',
    ),
  message: z.string().optional().describe('The result, as a sentence.'),
  run: z.string().optional().describe('The Run that made the last check.'),
  checkedAt: time.optional().describe('When the last drift check ended, whatever its result.'),
  nextCheckAt: time.optional().describe('When the next check is due. Unset while checks are paused.'),
  paused: z.string().optional().describe('Why drift checks are paused, if they are.'),
});
export type DriftAccount = z.infer<typeof drift>;

export const storedAccount = z.object({
  state: state.describe(
    'The overall state of the Stack. Unlike the `Ready` condition, this field also shows drift and suspension.',
  ),
  reason: z.string().describe('The reason for the state, as one word that a program can match.'),
  summary: z.string().describe('The reason for the state, in sentences.'),
  waitsFor: waitsFor.optional().describe('What the Stack is waiting for. Unset if it has nothing to do.'),
  next: z.string().optional().describe('What happens next.'),
  nextAt: time.optional().describe("When the next retry starts, or a Policy's window opens."),
  fix: z.string().optional().describe('What a person should do.'),
  actions: z
    .array(action)
    .optional()
    .describe('The commands that `fix`, `next` and `suspended` advise, in a form that programs can read.'),
  plan: waitingPlan.optional().describe('The plan that waits for approval.'),
  blockers: blockers
    .optional()
    .describe('The other Stacks that this Stack must wait for before its next Run or drift check.'),
  drift: drift
    .optional()
    .describe('The status of drift checks. Unset if drift checks are disabled, or if nothing has been applied yet.'),
  suspended: z
    .string()
    .optional()
    .describe('Set while the Stack is suspended. The text says what the suspension is preventing.'),
  deleting: z
    .boolean()
    .optional()
    .describe('True if the Stack has been deleted, but still exists because its resources must be destroyed first.'),
});
/** The summary of a Stack that the CLI and the dashboard show. The control plane writes it to `status.account`. */
export type StoredAccount = z.infer<typeof storedAccount>;

/** The result of `accountOf`: the stored summary, plus fields that are worked out when it is read. */
export interface Account extends StoredAccount {
  /**
   * The failure that the summary describes, with its evidence: the Stack's own failure, a failed drift check, or a
   * failure to fetch the source. `status.account` omits the failure, because other fields of the status already hold
   * it.
   */
  failure?: Failure;
  /**
   * Set if the Stack has changed and the control plane has not handled the change yet, so the stored summary is out of
   * date. `Request` means that a user has asked for a retry or for a new fetch of the source.
   */
  unseen?: 'Creation' | 'Edit' | 'Deletion' | 'Request';
}
