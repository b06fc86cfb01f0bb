import { z } from 'zod';
import { backend, workspace } from './backend-spec';
import { checkFields } from './check-spec';
import { addresses, duration, objectName, reference, sourcePath, stringMap, versionConstraint } from './fields';
import { inputFields } from './input-spec';
import { runnerSpec } from './runner-spec';
import { source } from './source-spec';

const engine = z.strictObject({
  name: z
    .enum(['tofu', 'terraform'])
    .optional()
    .describe('Unset: tofu if the runner has it, otherwise terraform, and the same from then on.'),
  version: versionConstraint.optional().describe('What the runner must have, such as ">= 1.9". Nothing is downloaded.'),
  terragrunt: z.strictObject({}).optional().describe('`{}` runs `path` as a Terragrunt unit.'),
  parallelism: z.int().min(1).max(10_000).optional().describe('How many resources to work on at once. Default: 10.'),
  upgrade: z
    .boolean()
    .optional()
    .describe('Plans with the newest providers that are allowed, whatever the lock file pins.'),
});

const approval = z.strictObject({
  mode: z
    .enum(['Manual', 'Auto', 'AutoUnlessDestructive', 'PlanOnly'])
    .default('Manual')
    .describe('Whether a plan with changes waits for a person. To delete, replace or forget is destructive.'),
  planId: z
    .string()
    .max(64)
    .optional()
    .describe('Approves the waiting plan if it has this id. This is the way to approve by a commit.'),
  holdAdopted: z
    .boolean()
    .optional()
    .describe(
      'When the Stack takes over a state that something else wrote, its first plan waits for a person if it has changes.',
    ),
  expiresAfter: duration.default('168h').describe('How long a plan may wait. Then a new one takes its place.'),
});

const drift = z.strictObject({
  interval: duration.default('1h').describe('How long after the last plan to plan again. Up to a tenth is added.'),
  action: z
    .enum(['Report', 'Remediate', 'Disabled'])
    .default('Report')
    .describe(
      '`Report`: the plan waits for a person. `Remediate`: it is approved as `approval.mode` says. `Disabled`: no checks.',
    ),
});

const retry = z.strictObject({
  interval: duration.default('5s').describe('The wait after a failed Run. It doubles with each one.'),
  maxInterval: duration.default('10m').describe('The longest wait.'),
  limit: z.int().min(0).optional().describe('After this many retries the Stack is `Stalled`. Default: no limit.'),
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
        as: secretKey.optional().describe("The Secret's key. Default: the same."),
        optional: z.boolean().optional().describe('Leave the key out if there is no such output, or it is null.'),
      }),
    )
    .max(256)
    .optional()
    .describe('Which outputs to write. Default: every output, sensitive ones too.'),
  labels: stringMap.optional().describe('Added to the Secret.'),
  annotations: stringMap.optional().describe('Added to the Secret.'),
});

const timeouts = z.strictObject({
  schedule: duration.default('10m').describe('For the runner pod to be accepted and given a node.'),
  start: duration.default('5m').describe('For the runner to start, once it has a node.'),
  handshake: duration.default('15s').describe('For the agent to connect and be welcomed.'),
  heartbeat: duration.default('15s').describe('How long either side may be silent.'),
  plan: duration.default('1h').describe('For init and plan together.'),
  apply: duration.default('4h').describe('For the apply. After it the engine is interrupted and saves its state.'),
});

export const stackSpec = z.strictObject({
  source: source.describe('Where the module comes from. Exactly one kind.'),
  path: sourcePath.optional().describe("The root module's folder within the source. Default: the source's root."),
  watchPaths: z
    .array(sourcePath.min(1))
    .max(64)
    .optional()
    .describe(
      'Files or folders, with `*`, `?` and `**`. If set, a revision starts a Run only if these, `path` or a file that the spec names change.',
    ),
  engine: engine.optional().describe('The program that plans and applies.'),
  workspace: workspace.default('default').describe("The engine's workspace. It is created if it does not exist."),
  ...inputFields,
  targets: addresses.describe('Every plan, and a destroy, covers only these resources and modules.'),
  destroy: z.boolean().optional().describe('Plans to destroy the resources, and keeps the Stack. `approval` applies.'),
  ...checkFields,
  dependsOn: z
    .array(reference)
    .max(64)
    .optional()
    .describe('Stacks that must be Ready first, and are destroyed after this one.'),
  approval: approval.prefault({}).describe('Who says that a plan may be applied.'),
  drift: drift.prefault({}).describe('Plans that are made as time passes, to find changes made outside the Stack.'),
  retry: retry.prefault({}).describe('What follows a failed Run.'),
  backend: backend.prefault({}).describe('Where the state is kept.'),
  outputs: z
    .strictObject({
      secret: outputsSecret
        .optional()
        .describe(
          'Writes each output as a key: a string as it is, anything else as JSON with its type in `<key>__type`.',
        ),
    })
    .optional()
    .describe("Where to publish the module's outputs."),
  keep: z
    .strictObject({
      jsonPlan: z.boolean().optional().describe('The last plan as `show -json` prints it, in `…-json-plan`.'),
      inventory: z.boolean().optional().describe("Each resource's type, name and ARN or id, in `…-inventory`."),
    })
    .optional()
    .describe('More to store, gzipped under the key `content` of Secret `terrapulse-<stack>-…`.'),
  deletionPolicy: z
    .enum(['Orphan', 'Destroy'])
    .default('Orphan')
    .describe('Whether deleting the Stack leaves its resources, or destroys them without a further approval.'),
  timeouts: timeouts.prefault({}).describe('The deadline of each stage.'),
  runner: runnerSpec.optional().describe('Where its Runs are carried out.'),
  suspend: z
    .boolean()
    .optional()
    .describe('Starts no Run and no apply, except one-off Runs. An apply under way finishes.'),
  compatibility: z
    .enum(['TofuController'])
    .optional()
    .describe('Behaves as tofu-controller does, where no other field can ask for that. The migration guide lists how.'),
});

/** A spec with its defaults filled in. */
export type StackSpec = z.output<typeof stackSpec>;
/** A spec as it is written. */
export type StackSpecInput = z.input<typeof stackSpec>;
export type OutputsSecretSpec = z.output<typeof outputsSecret>;
export type Timeouts = StackSpec['timeouts'];

export const DEFAULT_TIMEOUTS: Timeouts = timeouts.parse({});

/** When a Stack runs, and who says that it may apply. */
export type Policy = Pick<StackSpec, 'approval' | 'drift' | 'retry' | 'suspend'>;
export const DEFAULT_POLICY: Policy = { approval: approval.parse({}), drift: drift.parse({}), retry: retry.parse({}) };
