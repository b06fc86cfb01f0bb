import { z } from 'zod';
import { API_VERSION, type Resource, type ResourceType } from '../meta/resource';
import { time } from '../schema/fields';
import { changes, failureStatus } from '../schema/status-fields';
import { forgeKind } from '../stack/spec/previews';

export const pullRequestSpec = z.strictObject({
  forge: forgeKind.describe('The kind of server that hosts the repository.'),
  repository: z.string().describe("The repository's path on the forge, such as `acme/infra`."),
  number: z.int().min(1).describe("The pull request's number in the repository."),
});
export type PullRequestSpec = z.infer<typeof pullRequestSpec>;

const outcome = z.object({
  state: z
    .enum(['Pending', 'AwaitingApproval', 'Applying', 'Applied', 'NoChanges', 'Overtaken', 'Failed', 'NotApplied'])
    .describe(
      'What the Stack has done with the merged change. `Applied`, `NoChanges`, `Overtaken` and `NotApplied` are final. `Overtaken` means that a later commit arrived before the change was applied, and that the Stack has since caught up with that commit. `NotApplied` is for a Stack that only plans, or that has been deleted.',
    ),
  revision: z
    .string()
    .optional()
    .describe("The revision of the Stack's last Run, once that revision is known to contain the merge."),
  run: z.string().optional().describe('The Run that plans or applies the merged change.'),
  message: z.string().optional().describe('Who approved the apply, or why the Run waits or failed.'),
  overtaken: z.boolean().optional().describe('True if a later commit arrived before the change was applied.'),
  changes: changes.optional().describe('How many changes were applied, by action.'),
  failedApply: z.string().optional().describe('Why an apply of the merged change failed. It stays set after a retry.'),
  differences: z.array(z.string()).optional().describe("How the Run's plan differs from the preview."),
});
export type MergeOutcome = z.infer<typeof outcome>;

const stackPreview = z.object({
  namespace: z.string().describe("The Stack's namespace."),
  name: z.string().describe("The Stack's name."),
  uid: z.string().describe("The Stack's uid."),
  cause: z
    .enum(['Source', 'Outputs'])
    .describe(
      "Why the Stack is listed. `Source`: the pull request changes files that the Stack watches. `Outputs`: it only changes another Stack's outputs, which this Stack reads.",
    ),
  followsBase: z
    .boolean()
    .optional()
    .describe(
      "True if the Stack has previews for this repository and follows the pull request's base branch. Only such a Stack is planned from the merged source, and only its plan can be approved by a review.",
    ),
  state: z
    .enum(['Waiting', 'Planning', 'Planned', 'Failed', 'Skipped', 'Unaffected'])
    .describe(
      'How far the preview has got. `Unaffected` means that none of the outputs which the Stack reads changes.',
    ),
  message: z.string().optional().describe('Why the preview waits or was skipped, or what else to know about it.'),
  run: z.string().optional().describe("The preview's Run, in the Stack's namespace."),
  revision: z.string().optional().describe('The version of the source that the Run plans.'),
  generation: z.int().optional().describe("The Stack's `metadata.generation` when the preview began."),
  settledRun: z.string().optional().describe("The Stack's `status.settled.run` when the preview began."),
  outdated: z.boolean().optional().describe('True if the Stack has been edited, or has applied something, since then.'),
  includesUnapplied: z
    .boolean()
    .optional()
    .describe('True if the Stack had yet to apply its own branch, so that the preview may have changes from there.'),
  retries: z.int().optional().describe('How often the preview was started again after a transient failure.'),
  retryAt: time.optional().describe('When the next attempt starts.'),
  upstream: z.array(z.string()).optional().describe('The Stacks whose planned outputs the preview uses.'),
  unknownOutputs: z
    .array(z.string())
    .optional()
    .describe('The outputs of those Stacks that are unknown until applied. The preview uses placeholders for them.'),
  changes: changes.optional().describe('How many changes the preview makes, by action. Unset if it makes none.'),
  fingerprint: z
    .string()
    .optional()
    .describe("A keyed hash of the preview's actions and values, and of the module and providers that it came from."),
  shownAt: time
    .optional()
    .describe(
      "When the pull request's comment first showed this result, by the forge's clock. Only later approvals count.",
    ),
  heldByPolicy: z.boolean().optional().describe('True if a Policy will hold the plan for an approver after the merge.'),
  failure: failureStatus.optional().describe('Why the preview failed. Its Run has the full evidence.'),
  outcome: outcome.optional().describe('What happened after the merge.'),
});
export type StackPreview = z.infer<typeof stackPreview>;

const approval = z.object({
  user: z.string().describe("The reviewer's name on the forge."),
  at: time.describe("When the approval was given, by the forge's clock."),
});
export type ReviewApproval = z.infer<typeof approval>;

export const pullRequestPhase = z.enum(['AwaitingConsent', 'Planning', 'Planned', 'Failed', 'Merged', 'Finished']);
export type PullRequestPhase = z.infer<typeof pullRequestPhase>;

export const pullRequestStatus = z.object({
  phase: pullRequestPhase.describe(
    '`AwaitingConsent`: the pull request is from a fork, and nobody has allowed its commit to be planned. `Merged`: some Stacks have yet to apply it. `Finished`: none has, and the object is about to be deleted.',
  ),
  message: z.string().describe('A summary of the previews, or of the applies after the merge.'),
  url: z.string().describe("The pull request's page on the forge."),
  title: z.string().describe("The pull request's title."),
  author: z.string().describe('Who opened the pull request.'),
  baseBranch: z.string().describe('The branch that the pull request is to be merged into.'),
  head: z.string().describe("The pull request's newest commit."),
  base: z.string().optional().describe('The commit of the base branch that `head` was merged into for the previews.'),
  examined: z
    .string()
    .optional()
    .describe('A hash of the Stacks that were checked for whether the pull request affects them.'),
  consent: z.string().optional().describe('For a fork: who allowed `head` to be planned.'),
  lastCommand: z.int().optional().describe('The id of the last comment that was handled as a command.'),
  planRequest: z.int().optional().describe('The id of the last comment that started the previews of `head`.'),
  notice: z
    .string()
    .optional()
    .describe('Why that command was not carried out, or why the pull request is no longer previewed.'),
  failure: failureStatus.optional().describe('Why no previews can be made.'),
  forgeFailure: failureStatus
    .optional()
    .describe('Why the pull request cannot be read from the forge, or reported on.'),
  stacks: z.array(stackPreview).describe('The Stacks that the pull request affects, each with its preview.'),
  merge: z
    .object({
      commit: z.string().describe('The commit that the merge left on the base branch.'),
      seenAt: time.describe('When the control plane saw the merge.'),
      approvals: z.array(approval).describe('The approvals of `head` that count.'),
      refusal: z.string().optional().describe('Why no approval counts.'),
    })
    .optional()
    .describe('Set once the pull request is merged.'),
});
export type PullRequestStatus = z.infer<typeof pullRequestStatus>;

/** The control plane's record of one pull request in one namespace. Users only read it. */
export interface PullRequest extends Resource {
  kind: 'PullRequest';
  spec: PullRequestSpec;
  status?: PullRequestStatus;
}

export const PULL_REQUESTS: ResourceType<PullRequest> = {
  apiVersion: API_VERSION,
  kind: 'PullRequest',
  plural: 'pullrequests',
};

/** Returns a pull request's short name as its forge writes it: `#12`, or `!12` on GitLab. */
export function pullRequestLabel({ forge, number }: PullRequestSpec): string {
  return `${forge === 'GitLab' ? '!' : '#'}${number}`;
}

/** Returns the previews to show to users, which leaves out the Stacks that turned out to be unaffected. */
export function shownPreviews(status: Pick<PullRequestStatus, 'stacks'> | undefined): StackPreview[] {
  return status?.stacks.filter(({ state }) => state !== 'Unaffected') ?? [];
}

export function isPreviewUnderWay({ state }: StackPreview): boolean {
  return state === 'Waiting' || state === 'Planning';
}

export function isFinalOutcome(found: MergeOutcome | undefined): boolean {
  return found !== undefined && ['Applied', 'NoChanges', 'Overtaken', 'NotApplied'].includes(found.state);
}
