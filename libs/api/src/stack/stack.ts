import { z } from 'zod';
import { storedAccount } from '../account/account';
import {
  API_VERSION,
  DRIVEN_LABEL,
  DRIVER_DELETED_ANNOTATION,
  REFRESH_REQUESTED_AT_ANNOTATION,
  REQUESTED_AT_ANNOTATION,
  type Resource,
  type ResourceType,
} from '../meta/resource';
import { basis } from '../run/basis';
import type { Run } from '../run/run';
import { runOptions } from '../run/spec';
import { plan, runPhase, runStatus, trigger } from '../run/status';
import { time } from '../schema/fields';
import { stateTarget } from '../schema/state-target';
import { changes, conditions, engineStatus, failureStatus, type Condition } from '../schema/status-fields';
import type { StackSpecInput } from './spec/spec';

const lastRun = z.object({
  name: z.string().describe('The name of the Run.'),
  uid: z.string().optional().describe("The Run's uid. Set only if a user created the Run (a one-off Run)."),
  phase: runPhase.optional().describe("The Run's phase. Unset until the Run exists."),
  trigger: trigger.describe('Why the Run was made.'),
  revision: z.string().describe('The version of the source that the Run plans.'),
  fingerprint: z.string().describe("A hash of the source's content and the inputs."),
  generation: z
    .int()
    .describe(
      "The Stack's `metadata.generation` when Terrapulse last checked that the Stack's inputs are still those that this Run uses. It is updated only while the Run is active.",
    ),
  target: stateTarget.describe('The state that the Run works on.'),
  basis: basis.optional().describe('The Stack, module and variable sources that the plan is made from.'),
  destroy: z
    .boolean()
    .optional()
    .describe("True if the Stack is being deleted, and this Run destroys the Stack's resources."),
  options: runOptions.optional().describe("The Run's options. Unset for an ordinary plan and apply."),
  planAs: runStatus.shape.planAs,
  confirmedPlan: z
    .string()
    .optional()
    .describe(
      'The id of the approved plan. After an approval, the Stack reads its inputs again, and sets this field if they are unchanged. Only then is the plan applied.',
    ),
});
export type LastRun = z.infer<typeof lastRun>;

export const stackStatus = z.object({
  observedGeneration: z.int().optional().describe('The `metadata.generation` that this status is about.'),
  account: storedAccount
    .optional()
    .describe(
      'The summary that the CLI and the dashboard show: the state of the Stack, what it waits for and what to do. Changes to the summary are also reported as Events.',
    ),
  conditions: conditions
    .optional()
    .describe(
      'The conditions `Ready`, `Reconciling`, `Stalled`, `Drifted` and `Suspended`. The first three follow the kstatus convention.',
    ),
  failure: failureStatus.optional().describe('What is wrong now.'),
  lastRun: lastRun.optional().describe('The newest Run. No Run plans or applies unless it is named here.'),
  stateReader: lastRun
    .optional()
    .describe('The Run that is carrying out `terrapulse state list` or `show`. It works beside `lastRun`.'),
  runNumber: z.int().optional().describe('The number in the name of the newest Run that the Stack itself created.'),
  settled: z
    .object({
      fingerprint: z.string().describe("A hash of the source's content and the inputs."),
      revision: z.string().describe('The newest version of the source that has this fingerprint.'),
      run: z.string().describe('The Run that applied or planned this source and these inputs.'),
      checkedAt: time.describe(
        'When a plan last compared the real resources with this source and these inputs. The next drift check is timed from then.',
      ),
      failedChecks: z.int().optional().describe('How many drift checks have failed in a row.'),
    })
    .optional()
    .describe(
      'The source and inputs that were last applied, or that were last planned with no changes. In `PlanOnly` mode, any finished plan counts.',
    ),
  lastCheck: z
    .object({
      run: z.string().describe('The Run that made the check.'),
      fingerprint: z.string().describe('A hash of the source and inputs that the check compared the resources with.'),
      finishedAt: time.describe('When the check produced its result.'),
      changes: changes.optional().describe('How many changes would correct the drift that the check found, by action.'),
      failure: failureStatus.optional().describe('Why the check failed.'),
    })
    .optional()
    .describe(
      'The result of the last drift check. If a later Run made the resources match the source, or found that they match, this field describes that Run instead.',
    ),
  sourceOutage: z
    .object({
      since: time.describe('When a fetch first failed.'),
      toleratedUntil: time.describe('When the Stack stops being Ready, unless a fetch succeeds.'),
      failure: failureStatus.describe('The latest failure.'),
    })
    .optional()
    .describe('Set while the source of an applied Stack is unreachable. The Stack stays Ready until `toleratedUntil`.'),
  recoveringFrom: z
    .string()
    .optional()
    .describe(
      'The reason of the last failure. It is kept until the Stack is Ready again, so that a `Recovered` Event can name it.',
    ),
  dependencies: z
    .record(z.string(), z.string())
    .optional()
    .describe(
      "Records which version of each dependency's outputs this Stack last read. Each key is a dependency, and the value is the `status.settled.run` that the dependency had at that time.",
    ),
  blocked: z
    .boolean()
    .optional()
    .describe(
      'True if no Run of any kind can start, because of the problem in `failure`. That problem is with the source, the inputs or the state.',
    ),
  unmended: z
    .string()
    .optional()
    .describe(
      "Set if an apply failed while correcting drift. The value is that Run's `fingerprint` (the hash of its source and inputs). While the source and inputs stay the same, a retry counts as a drift check, so `spec.drift.action` decides how its plan is approved.",
    ),
  waitingFor: z.array(z.string()).optional().describe('The Stacks that must make progress before this one can.'),
  lastAppliedRevision: z.string().optional().describe('The version of the source that was last applied.'),
  moduleVersion: z
    .string()
    .optional()
    .describe('The version of the registry module that was last applied. Drift checks and a destroy use this version.'),
  lastHandledRequest: z
    .string()
    .optional()
    .describe('The last value of the `terrapulse.dev/requested-at` annotation that the control plane has handled.'),
  lastHandledRefresh: z
    .string()
    .optional()
    .describe(
      'The last value of the `terrapulse.dev/refresh-requested-at` annotation that the control plane has handled.',
    ),
  lastHandledCheck: z
    .string()
    .optional()
    .describe(
      'The value that the `terrapulse.dev/check-requested-at` annotation had when the last plan began. Giving the annotation a different value starts a drift check.',
    ),
  pendingPlan: plan.optional().describe('The plan that is waiting for approval.'),
  engine: engineStatus
    .optional()
    .describe('The engine that last ran. Later Runs use the same engine, unless `spec.engine.name` names another.'),
  state: stateTarget
    .extend({ lineage: z.string().describe('The id that the engine gave this state when it first wrote it.') })
    .optional()
    .describe(
      'The state that the Stack has applied to, if Terrapulse stores it (Managed state). If that state is lost, the Stack stops with `StateMissing`.',
    ),
  retry: z
    .object({
      failures: z.int().describe('How many Runs have failed in a row with the same source and inputs.'),
      nextAt: time.optional().describe('When the next Run starts. Unset if the Stack has given up.'),
      first: failureStatus.describe(
        'The first of these failures. It is kept because the later failures may only be its consequences.',
      ),
      last: failureStatus.describe('The latest failure.'),
      deniedBy: z
        .string()
        .optional()
        .describe('A hash of the Policies that denied the last plan. When they change, the Stack plans again.'),
    })
    .optional()
    .describe("The progress of retries. Set while the Stack's Runs are failing."),
  previews: z
    .object({
      repository: z.string().optional().describe("The repository's path on the forge."),
      id: z
        .string()
        .optional()
        .describe("The value of the label `terrapulse.dev/repository` on the Stack's PullRequests."),
      account: z.string().optional().describe('The account on the forge that the token belongs to.'),
      failure: failureStatus.optional().describe('Why pull requests cannot be read. This does not affect `Ready`.'),
    })
    .optional()
    .describe('Set if the Stack has `spec.previews`, once the forge has been asked for its pull requests.'),
  outputsSecret: z.string().optional().describe('The Secret that the outputs were last written to.'),
});
export type StackStatus = z.infer<typeof stackStatus>;

export interface Stack extends Resource {
  kind: 'Stack';
  /** The spec as it was stored. `parseStackSpec` validates it and fills in the defaults. */
  spec: StackSpecInput;
  status?: StackStatus;
}

export const STACKS: ResourceType<Stack> = { apiVersion: API_VERSION, kind: 'Stack', plural: 'stacks' };

/**
 * The `Reconciling` condition has this reason while a failed Run is being retried. Meanwhile, the `Ready` condition
 * still shows the earlier Run's failure.
 */
export const RETRYING_REASON = 'Retrying';

/** The reason of the `Suspended` condition while the suspension is preventing a plan or an apply. */
export const HELD_BACK_REASON = 'HeldBack';

export function isDriven(stack: Stack | undefined): boolean {
  return stack?.metadata.labels?.[DRIVEN_LABEL] !== undefined;
}

/**
 * Some Stacks are managed on behalf of another object, such as a tofu-controller `Terraform`. Until that object has
 * been deleted, deleting the Stack destroys nothing, whatever its `deletionPolicy`.
 *
 * Returns that object's kind while it prevents a destroy in this way, and otherwise undefined.
 */
export function destroyPreventedBy({ metadata: { labels, annotations } }: Stack): string | undefined {
  return annotations?.[DRIVER_DELETED_ANNOTATION] === undefined ? labels?.[DRIVEN_LABEL] : undefined;
}

export function findCondition(status: { conditions?: Condition[] } | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

/**
 * Whether the status reflects the Stack's current spec, and also the latest user request (an annotation) to retry or to
 * fetch the source again.
 */
export function isObserved({ metadata, status }: Stack): boolean {
  return (
    status !== undefined &&
    status.observedGeneration === metadata.generation &&
    status.lastHandledRequest === metadata.annotations?.[REQUESTED_AT_ANNOTATION] &&
    status.lastHandledRefresh === metadata.annotations?.[REFRESH_REQUESTED_AT_ANNOTATION]
  );
}

/**
 * Whether `last` refers to this Run. The name alone cannot tell, because a user may create a Run by hand (a one-off
 * Run) with the same name as an earlier Run.
 */
export function isLastRun(last: LastRun | undefined, { metadata, status }: Run): boolean {
  if (last?.name !== metadata.name) return false;
  return last.uid === undefined ? status?.trigger !== 'OneOff' : last.uid === metadata.uid;
}
