import { z } from 'zod';
import { policyVerdict } from '../policy/verdict';
import { time } from '../schema/fields';
import { stateTarget } from '../schema/state-target';
import { changes, conditions, engineStatus, failureStatus, stage } from '../schema/status-fields';
import { waveStatus } from './approval';
import { basis } from './basis';
import { recoveryStatus } from './recovery';
import { resourceProgress } from './resource-progress';
import { runOptions } from './spec';

const FINAL_PHASES = ['Succeeded', 'Failed', 'Cancelled', 'Superseded'] as const;
export const runPhase = z.enum(['Queued', 'Starting', 'Planning', 'AwaitingApproval', 'Applying', ...FINAL_PHASES]);
export type RunPhase = z.infer<typeof runPhase>;
export type FinalPhase = (typeof FINAL_PHASES)[number];

export const trigger = z.enum(['Created', 'InputsChanged', 'Retry', 'Requested', 'Drift', 'OneOff', 'Preview']);
export type Trigger = z.infer<typeof trigger>;

const runner = z.object({
  name: z.string().describe('The name of the pod, or of the local process.'),
  uid: z
    .string()
    .optional()
    .describe(
      'The uid of the runner, once it exists. Only the runner with this uid is given the plan or apply to run.',
    ),
  pool: z.string().optional().describe('The RunnerPool whose `maxRunners` this runner counts against.'),
  shared: z
    .boolean()
    .optional()
    .describe('True if the runner belongs to the pool, rather than being created for this Run.'),
  templateHash: z
    .string()
    .describe('A hash of the `spec.runner` and the pool settings that the runner was created from.'),
  requestedAt: time.describe('When the Run requested the runner.'),
  connectedAt: time.optional().describe('When the Run first saw that the runner was connected to the control plane.'),
});
export type RunnerRecord = z.infer<typeof runner>;

const lockClaim = z.object({
  host: z.string().describe("The runner's host name."),
  notBefore: time.describe("When the engine started, by the runner's clock."),
  notAfter: time.describe(
    'A time at which the engine was known to hold the lock. The lock was taken between `notBefore` and this time.',
  ),
});
export type LockClaim = z.infer<typeof lockClaim>;

const job = z.object({
  kind: z.enum(['Plan', 'Apply']).describe("Whether the job is the Run's plan or its apply."),
  assignedAt: time.describe('When the job was given to the runner.'),
  timeout: z.string().optional().describe("The apply's time limit, copied from the Stack's `spec.timeouts.apply`."),
  interruptedAt: time.optional().describe('When the apply was told to stop, because it timed out or was cancelled.'),
  keepsLock: z
    .boolean()
    .optional()
    .describe(
      'True if the runner vanished and may still be applying. The state then stays locked until a person releases the lock.',
    ),
  unreported: z
    .boolean()
    .optional()
    .describe('True if the runner ended without a final report, so it may have begun changes that are not recorded.'),
  lockNotReleased: z
    .boolean()
    .optional()
    .describe(
      "True if the engine could not release its lock on the state in the module's own backend. The next plan releases the lock.",
    ),
  lockClaim: lockClaim
    .optional()
    .describe(
      "The host and time at which this apply locked the state in the module's own backend. If the apply leaves its lock behind, Terrapulse uses these to recognise the lock and release it.",
    ),
});
export type JobRecord = z.infer<typeof job>;

const stateFound = z.object({
  location: z.string().optional().describe('A hash of the backend settings that say where the state is stored.'),
  server: z
    .string()
    .optional()
    .describe(
      'A hash of the settings that affect where the state is stored but are not covered by `location`, such as an endpoint or an environment variable.',
    ),
  lineage: z.string().optional().describe('The id that the engine gave the state. Unset if there is no state.'),
  serial: z.int().optional().describe('The counter that the engine raises when it changes the state.'),
  empty: z.boolean().optional().describe('True if the state has no resources and no outputs.'),
  engineName: z
    .string()
    .optional()
    .describe(
      "The engine that wrote the state. Set only if the state's providers or encryption reveal which engine it was.",
    ),
  engineVersion: z
    .string()
    .optional()
    .describe(
      'The version of the engine that wrote the state. Set only if Terrapulse stores the state (Managed state).',
    ),
  remaining: z
    .array(z.string())
    .optional()
    .describe(
      'Up to 20 of the resources in the state. Set only while a deleted Stack is being destroyed, and only if the state is not encrypted.',
    ),
  digest: z
    .string()
    .optional()
    .describe(
      'The SHA-256 of the state that the plan was made from. Set only if Terrapulse stores the state (Managed state).',
    ),
});
export type StateFound = z.infer<typeof stateFound>;

const resourceInDoubt = z.object({
  address: z.string().describe("The resource's address."),
  action: z.string().describe('What the engine was doing to the resource, such as `create`.'),
  finished: z.boolean().describe('Whether the engine reported that the action succeeded.'),
  id: z.string().optional().describe("The provider's id for the resource, which may differ from its import id."),
});
export type ResourceInDoubt = z.infer<typeof resourceInDoubt>;

const review = z.object({
  pullRequest: z.string().optional().describe('The URL of the merged pull request that the plan was compared with.'),
  approver: z
    .string()
    .optional()
    .describe('The reviewers and the pull request. Set only if the plan equals the preview that they approved.'),
  refusal: z.string().optional().describe('Why no review approves the plan.'),
  differences: z.array(z.string()).optional().describe('How the plan differs from the preview, in up to 20 lines.'),
});
export type PlanReview = z.infer<typeof review>;

export const plan = z.object({
  id: z.string().describe('Identifies one saved plan, which is applied at most once.'),
  changes: changes.describe('How many changes the plan makes, by action.'),
  hold: z.string().optional().describe("Why the plan needs a person's approval, whatever the approval mode."),
  policyHold: z
    .string()
    .optional()
    .describe("The end of `hold` that comes from Policies. If it is set, only the Run's `spec.approval` can approve."),
  window: z
    .object({
      message: z.string().describe('Which Policies keep the apply from starting, and until when.'),
      opensAt: time.optional().describe('When their windows open. Unset if no opening is in sight.'),
    })
    .optional()
    .describe("Set while the plan is approved, and waits for a Policy's window to open."),
  needsApprover: z
    .boolean()
    .optional()
    .describe(
      "True if the namespace has the label `terrapulse.dev/require-approval`. Only the Run's `spec.approval` can then approve the plan.",
    ),
  fingerprint: z
    .string()
    .optional()
    .describe(
      "A keyed hash of the plan's actions and values, and of the module and providers that it came from. Set only for a preview, and in the approval mode `Reviewed`.",
    ),
  review: review
    .optional()
    .describe("In the approval mode `Reviewed`: whether a pull request's review covers the plan."),
  wave: waveStatus.optional().describe('Set if `spec.approval.wave` makes the plan wait for other plans.'),
  expiresAt: time
    .optional()
    .describe('When the plan expires and a new plan replaces it. Set once the plan waits for approval.'),
});

export type Plan = z.infer<typeof plan>;

const timelineEntry = z.object({
  stage: stage.describe('The stage.'),
  startedAt: time.describe('When the stage began.'),
  finishedAt: time.optional().describe('When the stage ended.'),
});
export type TimelineEntry = z.infer<typeof timelineEntry>;

export const runStatus = z.object({
  phase: runPhase.describe('How far the Run has got. `Succeeded`, `Failed`, `Cancelled` and `Superseded` are final.'),
  stage: stage.describe('The stage that the Run is in, or ended in.'),
  message: z.string().describe('What the Run is doing, or how it ended.'),
  conditions: conditions.optional().describe('One condition, `Succeeded`, which is Unknown until the Run has ended.'),
  trigger: trigger.optional().describe('Why the Run was made.'),
  revision: z.string().optional().describe('The version of the source.'),
  destroy: z.boolean().optional().describe('True if the Run destroys the resources of a Stack that is being deleted.'),
  options: runOptions
    .optional()
    .describe(
      "The Run's options, as they were when its Stack allowed it to start. Unset for an ordinary plan and apply.",
    ),
  planAs: z
    .enum(['Reader', 'RepairOnly'])
    .optional()
    .describe(
      "Set if the Stack has `spec.planAs`. `Reader`: the plan runs under that identity. `RepairOnly`: the Run makes no plan, and only unlocks or restores the state, under the apply's identity.",
    ),
  moduleVersion: z.string().optional().describe('The version of the registry module that the Run plans and applies.'),
  downloads: z
    .array(
      z.strictObject({
        job: z.enum(['Plan', 'Apply']).describe('Whether the plan or the apply made these downloads.'),
        durationMs: z.int().describe('How long the downloads took, in milliseconds.'),
        items: z.array(z.string()).describe('The engines and providers that were downloaded, up to ten.'),
        cached: z.boolean().describe('True if all the downloads were kept in a cache for later Runs.'),
        mirrored: z.boolean().describe("True if the runner was set to download through Terrapulse's caching mirror."),
      }),
    )
    .optional()
    .describe(
      'The time spent downloading engines and providers. A plan or an apply is listed only if its downloads took 2 s or more.',
    ),
  target: stateTarget
    .optional()
    .describe('The state that the Run works on. Set once the Stack has allowed the Run to start.'),
  basis: basis
    .optional()
    .describe(
      "The Stack, module and variable sources that the plan was made from. If they differ from those of the last apply, the plan may need a person's approval.",
    ),
  epoch: z
    .int()
    .optional()
    .describe(
      "Terrapulse keeps a counter, the epoch, that rises with each apply and each edit of the state. This field is the counter's value when planning began. If the counter has risen since then, the plan is stale and cannot be applied.",
    ),
  startedAt: time.describe('When the control plane first saw the Run.'),
  finishedAt: time.optional().describe('When the Run ended.'),
  timeline: z.array(timelineEntry).describe('The stages that the Run has entered so far, with their times.'),
  runner: runner.optional().describe('The current runner, or the last one.'),
  job: job
    .optional()
    .describe('The plan or apply that was given to the runner. It is recorded here before it is sent to the runner.'),
  engine: engineStatus.optional().describe('The engine that the Run uses.'),
  backend: z
    .string()
    .optional()
    .describe(
      "`managed` if Terrapulse stores the state. Otherwise the type of the module's own backend, such as `s3`.",
    ),
  state: stateFound.optional().describe('Facts about the state, as of the last time that the runner read or wrote it.'),
  plan: plan.optional().describe('The saved plan. Set only if the plan has changes.'),
  policy: policyVerdict.optional().describe('What Policies found in the plan. Unset if no Policy has rules for it.'),
  approver: z
    .string()
    .optional()
    .describe(
      'The name of the user who approved the plan. If a setting of the Stack approved it, the value is `approval.planId`, `approval.mode=<mode>` or `deletionPolicy=Destroy`. If a review approved it, the value names the reviewers and the pull request.',
    ),
  resources: resourceProgress.optional().describe('The progress of the apply, for each resource.'),
  inDoubt: z
    .array(resourceInDoubt)
    .optional()
    .describe(
      'Set if the Run failed with `ApplyOutcomeUnknown`. Lists up to 200 resources that the engine began to change, and that the state may not record.',
    ),
  recovery: recoveryStatus
    .optional()
    .describe("The result of the recovery's plan. Set only for a Run with `spec.recover`."),
  warnings: z
    .array(z.string())
    .optional()
    .describe("Warnings from the engine, and from Terrapulse's agent in the runner."),
  failure: failureStatus
    .optional()
    .describe('Why the Run failed. If the Run has not ended yet, this is the problem that is delaying it.'),
});
export type RunStatus = z.infer<typeof runStatus>;

export function isFinal(phase: RunPhase | undefined): phase is FinalPhase {
  return FINAL_PHASES.some((final) => final === phase);
}
