import { z } from 'zod';
import { stateTarget } from './backend-spec';
import { basis } from './basis';
import { time } from './fields';
import { recoveryStatus } from './recovery';
import { resourceProgress } from './resource-progress';
import { runOptions } from './run-spec';
import { changes, conditions, engineStatus, failureStatus, stage } from './status-fields';

const FINAL_PHASES = ['Succeeded', 'Failed', 'Cancelled', 'Superseded'] as const;
export const runPhase = z.enum(['Queued', 'Starting', 'Planning', 'AwaitingApproval', 'Applying', ...FINAL_PHASES]);
export type RunPhase = z.infer<typeof runPhase>;
export type FinalPhase = (typeof FINAL_PHASES)[number];

export const trigger = z.enum(['Created', 'InputsChanged', 'Retry', 'Requested', 'Drift', 'OneOff']);
export type Trigger = z.infer<typeof trigger>;

const runner = z.object({
  name: z.string().describe('The name of the pod, or of the local process.'),
  uid: z.string().optional().describe('Set once the runner exists. Only this runner is given the job.'),
  pool: z.string().optional().describe('The RunnerPool that it counts against.'),
  shared: z.boolean().optional().describe("It is one of the pool's own, and was not made for this Run."),
  templateHash: z.string().describe('A hash of the spec.runner and the pool that it was made from.'),
  requestedAt: time.describe('When the Run asked for it.'),
  connectedAt: time.optional().describe('When the Run first found its agent connected.'),
});
export type RunnerRecord = z.infer<typeof runner>;

const lockClaim = z.object({
  host: z.string().describe("The runner's host name."),
  notBefore: time.describe("When the engine started, by the runner's clock."),
  notAfter: time.describe('When it was seen to hold the lock.'),
});
export type LockClaim = z.infer<typeof lockClaim>;

const job = z.object({
  kind: z.enum(['Plan', 'Apply']).describe('Which half of the Run it is.'),
  assignedAt: time.describe('When it was given to the runner.'),
  timeout: z.string().optional().describe("An apply's deadline, as its Stack last had it."),
  interruptedAt: time.optional().describe('When an apply was told to stop, at its deadline or by a cancel.'),
  keepsLock: z
    .boolean()
    .optional()
    .describe('The runner vanished and may still be applying, so only a person frees its lock.'),
  unreported: z
    .boolean()
    .optional()
    .describe('The runner ended with no last report, so it may have begun more than is known.'),
  lockNotReleased: z
    .boolean()
    .optional()
    .describe("The engine could not release its lock on the module's backend, so the next plan does."),
  lockClaim: lockClaim.optional().describe("What tells this apply's lock on the module's backend from any other."),
});
export type JobRecord = z.infer<typeof job>;

const stateFound = z.object({
  location: z.string().optional().describe("A hash of the settings that say where the module's backend keeps it."),
  server: z.string().optional().describe('A hash of what else says so, such as an endpoint or a variable.'),
  lineage: z.string().optional().describe('The id that the engine gave the state. Unset if there is no state.'),
  serial: z.int().optional().describe('The count that the engine raises as it changes the state.'),
  empty: z.boolean().optional().describe('It has no resources and no outputs.'),
  engineName: z.string().optional().describe('The engine that wrote it, if its providers or its encryption show that.'),
  engineVersion: z.string().optional().describe('The version of the engine that wrote it, for Managed state.'),
  remaining: z
    .array(z.string())
    .optional()
    .describe('For the destroy of a deleted Stack: up to 20 of the resources that it has. Unset if it is encrypted.'),
  digest: z.string().optional().describe('The SHA-256 of the Managed state that the plan was made from.'),
});
export type StateFound = z.infer<typeof stateFound>;

const resourceInDoubt = z.object({
  address: z.string().describe("The resource's address."),
  action: z.string().describe('What the engine was doing to it, such as `create`.'),
  finished: z.boolean().describe('Whether the engine said that it had succeeded.'),
  id: z.string().optional().describe('What the provider called it. That need not be its import id.'),
});
export type ResourceInDoubt = z.infer<typeof resourceInDoubt>;

export const plan = z.object({
  id: z.string().describe('Names one saved plan, which is applied at most once.'),
  changes: changes.describe('How many changes it makes, by action.'),
  hold: z.string().optional().describe('Why only a person may approve it, whatever the approval mode.'),
  needsApprover: z
    .boolean()
    .optional()
    .describe('Its namespace requires approval, so only `spec.approval` of its Run counts.'),
  expiresAt: time.optional().describe('When a new plan takes its place. Set once it waits.'),
});

export type Plan = z.infer<typeof plan>;

const timelineEntry = z.object({
  stage: stage.describe('The stage.'),
  startedAt: time.describe('When it began.'),
  finishedAt: time.optional().describe('When it ended.'),
});
export type TimelineEntry = z.infer<typeof timelineEntry>;

export const runStatus = z.object({
  phase: runPhase.describe('How far the Run has got. The last four are final.'),
  stage: stage.describe('The stage that it is in, or ended in.'),
  message: z.string().describe('What is happening, or how it ended.'),
  conditions: conditions.optional().describe('`Succeeded`: Unknown until the Run has ended.'),
  trigger: trigger.optional().describe('Why the Run was made.'),
  revision: z.string().optional().describe('The version of the source.'),
  destroy: z.boolean().optional().describe('It destroys the resources of a Stack that is being deleted.'),
  options: runOptions.optional().describe('What it was admitted to do, if not a plain plan and apply.'),
  moduleVersion: z.string().optional().describe('The version of a registry module that it planned, and applies.'),
  target: stateTarget.optional().describe('The state that it works on. Set once its Stack has admitted it.'),
  basis: basis.optional().describe('What its plan rests on. It is compared with what the last apply did.'),
  epoch: z
    .int()
    .optional()
    .describe(
      'A count that rises with each apply and each edit of the state, as it was when planning began. The plan is void once it has risen.',
    ),
  startedAt: time.describe('When the Run was first seen.'),
  finishedAt: time.optional().describe('When it ended.'),
  timeline: z.array(timelineEntry).describe('Each stage so far.'),
  runner: runner.optional().describe('The current runner, or the last one.'),
  job: job.optional().describe('What the runner was told to do. Stored before it is told.'),
  engine: engineStatus.optional().describe('The engine that runs it.'),
  backend: z.string().optional().describe("`managed`, or the type of the module's own backend."),
  state: stateFound.optional().describe('The state as the runner last found or left it.'),
  plan: plan.optional().describe('The saved plan. Set only if it has changes.'),
  approver: z
    .string()
    .optional()
    .describe(
      'Who approved the plan: a user, `approval.planId`, `approval.mode=` and the mode, or `deletionPolicy=Destroy`.',
    ),
  resources: resourceProgress.optional().describe('Progress, resource by resource.'),
  inDoubt: z
    .array(resourceInDoubt)
    .optional()
    .describe('After `ApplyOutcomeUnknown`: up to 200 resources that were begun, and that state may not record.'),
  recovery: recoveryStatus.optional().describe('For `spec.recover`: what its plan found out.'),
  warnings: z.array(z.string()).optional().describe('Warnings from the engine and the agent.'),
  failure: failureStatus.optional().describe('Why it failed. Before it has ended: what is holding it up.'),
});
export type RunStatus = z.infer<typeof runStatus>;

export function isFinal(phase: RunPhase | undefined): phase is FinalPhase {
  return FINAL_PHASES.some((final) => final === phase);
}
