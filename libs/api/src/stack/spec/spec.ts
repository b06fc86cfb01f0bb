import { z } from 'zod';
import { MAX_STACKS_IN_SET } from '../../meta/names';
import { runnerSpec } from '../../pool/runner-spec';
import {
  addresses,
  duration,
  objectName,
  reference,
  sourcePath,
  stringMap,
  versionConstraint,
} from '../../schema/fields';
import { validate, type Validated } from '../../schema/validate';
import { backend, workspace } from './backend';
import { checkFields } from './checks';
import { inputFields } from './inputs';
import { planAs } from './plan-as';
import { PREVIEW_RULES, previews } from './previews';
import { source } from './source';

const engine = z.strictObject({
  name: z
    .enum(['tofu', 'terraform'])
    .optional()
    .describe(
      'Which engine to use. By default the first Run uses tofu if the runner has it, and otherwise terraform. Later Runs keep the same engine.',
    ),
  version: versionConstraint
    .optional()
    .describe(
      'The engine version to use, such as "1.9.1" or "~> 1.9". If the runner has no version that fits, it downloads one. By default the version comes from a file such as `.opentofu-version`, or else from `required_version`.',
    ),
  terragrunt: z
    .strictObject({
      version: versionConstraint
        .optional()
        .describe(
          'The Terragrunt version to use. If the runner has no version that fits, it downloads one. By default the version comes from a file such as `.terragrunt-version`.',
        ),
      listUnits: z
        .array(z.string().min(1).max(1024))
        .min(1)
        .max(MAX_STACKS_IN_SET)
        .optional()
        .describe(
          'If this is set, the Stack plans nothing, and describes the units in these folders in its output `units`. A StackSet makes such a Stack to learn their dependencies.',
        ),
    })
    .optional()
    .describe('Set this to `{}` to run the folder in `spec.path` as a Terragrunt unit.'),
  parallelism: z.int().min(1).max(10_000).optional().describe('How many resources to work on at once. Default: 10.'),
  upgrade: z
    .boolean()
    .optional()
    .describe(
      'If true, each plan uses the newest provider versions that the module allows, even if the lock file pins older versions.',
    ),
});

const approval = z.strictObject({
  mode: z
    .enum(['Manual', 'Auto', 'AutoUnlessDestructive', 'Reviewed', 'PlanOnly'])
    .default('Manual')
    .describe(
      "What happens to a plan with changes. `Manual`: it waits for a person's approval. `Auto`: it is applied. `AutoUnlessDestructive`: it is applied, but waits for approval if it deletes, replaces or forgets a resource. `Reviewed`: it is applied if it equals the preview of a merged pull request that a reviewer approved, and otherwise waits. `PlanOnly`: it can be read but not approved.",
    ),
  planId: z
    .string()
    .max(64)
    .optional()
    .describe(
      "Approves the waiting plan if that plan has this id. Use this field to approve a plan by committing a change to the Stack's manifest.",
    ),
  holdAdopted: z
    .boolean()
    .optional()
    .describe(
      "Applies when the Stack takes over an existing state that something else wrote, such as another tool. If true, the Stack's first plan with changes needs a person's approval, whatever the approval mode.",
    ),
  expiresAfter: duration
    .default('168h')
    .describe('How long a plan may wait for approval before a new plan replaces it.'),
});

const drift = z.strictObject({
  interval: duration
    .default('1h')
    .describe('How long after the last plan to check for drift. A random delay of up to 10% is added.'),
  action: z
    .enum(['Report', 'Remediate', 'Disabled'])
    .default('Report')
    .describe(
      "What to do about drift. `Report`: the plan that corrects the drift waits for a person's approval. `Remediate`: that plan is approved according to `approval.mode`. `Disabled`: no checks run.",
    ),
});

const retry = z.strictObject({
  interval: duration
    .default('5s')
    .describe('How long to wait before retrying a failed Run. The wait doubles with each further failure.'),
  maxInterval: duration.default('10m').describe('The longest wait between retries.'),
  limit: z
    .int()
    .min(0)
    .optional()
    .describe('After this many retries, the Stack stops retrying and gets the condition `Stalled`. Default: no limit.'),
});

const secretKey = z
  .string()
  .max(247)
  .regex(/^[-._a-zA-Z0-9]+$/, 'must be letters, digits, "-", "_" and "."');

const outputsSecret = z.strictObject({
  name: objectName.describe("A Secret in the Stack's namespace, which the Stack creates."),
  items: z
    .array(
      z.strictObject({
        key: z.string().min(1).max(253).describe('The name of an output.'),
        as: secretKey.optional().describe("The key in the Secret. Default: the output's name."),
        optional: z
          .boolean()
          .optional()
          .describe('If true, the key is left out of the Secret when the output is missing or null.'),
      }),
    )
    .max(256)
    .optional()
    .describe('Which outputs to write. Default: every output, sensitive ones too.'),
  labels: stringMap.optional().describe('Labels to add to the Secret.'),
  annotations: stringMap.optional().describe('Annotations to add to the Secret.'),
});

const timeouts = z.strictObject({
  schedule: duration.default('10m').describe('How long the runner pod may take to be accepted and given a node.'),
  start: duration.default('5m').describe('How long the runner may take to start, once it has a node.'),
  handshake: duration
    .default('15s')
    .describe(
      "How long the agent (Terrapulse's program in the runner) may take to connect to the control plane and finish its handshake.",
    ),
  heartbeat: duration
    .default('15s')
    .describe('How long the runner and the control plane each wait for a heartbeat from the other.'),
  plan: duration.default('1h').describe('How long init and plan may take together.'),
  apply: duration
    .default('4h')
    .describe('How long the apply may take. After this time the engine is interrupted, and saves its state.'),
});

const fields = z.strictObject({
  source: source.describe('Where the module comes from. Set exactly one kind of source.'),
  path: sourcePath.optional().describe("The root module's folder within the source. Default: the source's root."),
  watchPaths: z
    .array(sourcePath.min(1))
    .max(64)
    .optional()
    .describe(
      'Files or folders to watch. The paths may use `*`, `?` and `**`. If this is set, a new revision of the source starts a Run only if it changes a watched path, the folder in `spec.path`, or a file that the spec names.',
    ),
  engine: engine.optional().describe('The program that plans and applies.'),
  workspace: workspace.default('default').describe("The engine's workspace. It is created if it does not exist."),
  ...inputFields,
  targets: addresses.describe(
    'Limits every plan to these resources and modules, as `-target` does. The limit also applies when the resources are destroyed.',
  ),
  destroy: z
    .boolean()
    .optional()
    .describe(
      'If true, the Stack makes a plan that destroys its resources. The Stack object itself is not deleted. The plan is approved according to `spec.approval`, like any other plan.',
    ),
  ...checkFields,
  dependsOn: z
    .array(reference)
    .max(64)
    .optional()
    .describe(
      'Stacks that must be Ready before this Stack plans. If one of those Stacks is deleted, the destruction of its resources waits until this Stack has been deleted too.',
    ),
  approval: approval.prefault({}).describe('How plans are approved.'),
  drift: drift
    .prefault({})
    .describe(
      'Settings for drift checks, which are periodic plans that look for resources that were changed outside Terrapulse.',
    ),
  retry: retry.prefault({}).describe('How failed Runs are retried.'),
  backend: backend.prefault({}).describe('Where the state is kept.'),
  outputs: z
    .strictObject({
      secret: outputsSecret
        .optional()
        .describe(
          'Writes each output to a key of a Secret. A string is written as it is. Any other value is written as JSON, with its type in `<key>__type`.',
        ),
    })
    .optional()
    .describe("Where to publish the module's outputs."),
  keep: z
    .strictObject({
      jsonPlan: z
        .boolean()
        .optional()
        .describe('Stores the last plan, as `show -json` prints it, in Secret `terrapulse-<stack>-json-plan`.'),
      inventory: z
        .boolean()
        .optional()
        .describe("Stores each resource's type, name and ARN or id in Secret `terrapulse-<stack>-inventory`."),
    })
    .optional()
    .describe('Extra data to store. Each item is gzipped and stored in its own Secret, under the key `content`.'),
  deletionPolicy: z
    .enum(['Orphan', 'Destroy'])
    .default('Orphan')
    .describe(
      'What deleting the Stack does. `Orphan` leaves its resources in place. `Destroy` destroys them, normally without asking for approval.',
    ),
  timeouts: timeouts.prefault({}).describe('The time limit for each stage of a Run.'),
  runner: runnerSpec.optional().describe("The runners that carry out the Stack's Runs."),
  planAs: planAs
    .optional()
    .describe(
      'A separate identity for plans, drift checks and previews, normally a read-only one. They then get nothing from `runner`, `env` and `envFrom`, which only applies use.',
    ),
  previews: previews
    .optional()
    .describe('Plans each pull request that affects the Stack, and reports the result on it.'),
  suspend: z
    .boolean()
    .optional()
    .describe(
      'If true, the Stack starts no new Run and no apply. An apply in progress finishes. A Run that a user creates (a one-off Run) still goes ahead.',
    ),
  compatibility: z
    .enum(['TofuController'])
    .optional()
    .describe(
      'Makes the Stack behave like tofu-controller in the few respects that no other field controls. The migration guide lists the differences.',
    ),
});

export const stackSpec = fields
  .superRefine((spec, context) => {
    for (const { holds, path, message } of PREVIEW_RULES)
      if (!holds(spec)) context.addIssue({ code: 'custom', path, message });
  })
  .meta({ 'x-kubernetes-validations': PREVIEW_RULES.map(({ rule, message }) => ({ rule, message })) });

/** A spec with its defaults filled in. */
export type StackSpec = z.output<typeof stackSpec>;
/** A spec as a user writes it, before defaults are filled in. */
export type StackSpecInput = z.input<typeof stackSpec>;
export type OutputsSecretSpec = z.output<typeof outputsSecret>;
export type Timeouts = StackSpec['timeouts'];

export const DEFAULT_TIMEOUTS: Timeouts = timeouts.parse({});

/** The fields of a spec that decide when a Stack runs and how its plans are approved. */
export type Scheduling = Pick<StackSpec, 'approval' | 'drift' | 'retry' | 'suspend'>;
export const DEFAULT_SCHEDULING: Scheduling = {
  approval: approval.parse({}),
  drift: drift.parse({}),
  retry: retry.parse({}),
};

/** Validates a Stack's spec and fills in its defaults. Each problem's path starts with `spec`. */
export function parseStackSpec(spec: unknown): Validated<StackSpec> {
  const result = validate(stackSpec, spec);
  if (result.valid) return result;
  return { valid: false, problems: result.problems.map(({ path, message }) => ({ path: ['spec', ...path], message })) };
}
