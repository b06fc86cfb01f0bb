import { z } from 'zod';
import { backend, workspace } from './backend-spec';
import { cel, duration, engineName, exactValues, FREE_FORM, objectName, sourcePath } from './fields';
import { checkInlineFiles } from './inline-files';

const count = (values: unknown[]): number => values.filter((value) => value !== undefined).length;
const celCount = (fields: string[]): string => fields.map((field) => `(has(self.${field}) ? 1 : 0)`).join(' + ');

const gitRef = z
  .string()
  .max(255)
  .regex(/^[^-\s~^:?*[\\][^\s~^:?*[\\]*$/, 'must be the name of a git branch or tag');

const ONE_REF = 'set at most one of branch, tag and commit';

const git = z
  .strictObject({
    url: z
      .string()
      .max(2048)
      .regex(/^[^-\s][^\n]*$/, 'must be a git URL')
      .describe('An http, https, ssh or git URL, or user@host:path. On the local platform, also a path or a file URL.'),
    branch: gitRef
      .optional()
      .describe("The branch to follow. With no branch, tag or commit: the repository's default."),
    tag: gitRef.optional().describe('The tag to follow.'),
    commit: z
      .string()
      .regex(/^[0-9a-f]{40}$/, 'must be a full commit id of 40 hex digits')
      .optional()
      .describe('The full id of one commit.'),
    interval: duration.default('1m').describe('How often to look for a new commit.'),
  })
  .refine((source) => count([source.branch, source.tag, source.commit]) <= 1, ONE_REF)
  .meta(cel(`${celCount(['branch', 'tag', 'commit'])} <= 1`, ONE_REF));

const ONE_SOURCE = 'set exactly one of git, inline and directory';

const source = z
  .strictObject({
    git: git.optional().describe('A git repository.'),
    inline: z
      .record(z.string(), z.string())
      .superRefine(checkInlineFiles)
      .optional()
      .describe('The files themselves, by path.'),
    directory: z
      .string()
      .min(1)
      .optional()
      .describe('A folder, relative to the manifest, which is watched for changes. Local platform only.'),
  })
  .refine((value) => count([value.git, value.inline, value.directory]) === 1, ONE_SOURCE)
  .meta(cel(`${celCount(['git', 'inline', 'directory'])} == 1`, ONE_SOURCE));

const timeouts = z.strictObject({
  schedule: duration.default('10m').describe('For the runner pod to be accepted and given a node.'),
  start: duration.default('5m').describe('For the runner to start, once it has a node.'),
  handshake: duration.default('15s').describe('For the agent to connect and be welcomed.'),
  heartbeat: duration.default('15s').describe('How long either side may be silent.'),
  plan: duration.default('1h').describe('For init and plan together.'),
  apply: duration.default('4h').describe('For the apply. After it the engine is interrupted and saves its state.'),
});

const stringMap = z.record(z.string(), z.string());

const podTemplate = z.strictObject({
  metadata: z
    .strictObject({
      labels: stringMap.optional().describe('Added to the pod.'),
      annotations: stringMap.optional().describe('Added to the pod.'),
    })
    .optional(),
  spec: z
    .record(z.string(), z.unknown())
    .meta(FREE_FORM)
    .optional()
    .describe('A partial pod spec. The container that runs the engine is named `runner`.'),
});

export const stackSpec = z.strictObject({
  source: source.describe('Where the module comes from. Exactly one kind.'),
  path: sourcePath.optional().describe("The root module's folder within the source. Default: the source's root."),
  engine: z
    .strictObject({
      name: engineName
        .optional()
        .describe('Unset: tofu if the runner has it, otherwise terraform, and the same from then on.'),
    })
    .optional(),
  workspace: workspace.default('default').describe("The engine's workspace. It is created if it does not exist."),
  vars: exactValues.optional().describe("Input variables, of any type. They win over the module's own .tfvars files."),
  approval: z
    .strictObject({
      mode: z
        .enum(['Manual', 'Auto'])
        .default('Manual')
        .describe('Whether a plan with changes waits for `terrapulse approve`.'),
    })
    .prefault({}),
  backend: backend.prefault({}).describe('Where the state is kept.'),
  outputs: z
    .strictObject({
      secret: z
        .strictObject({ name: objectName.describe("A Secret in the Stack's namespace, which the Stack creates.") })
        .optional()
        .describe(
          'Writes each output as a key: a string as it is, anything else as JSON with its type in `<key>__type`.',
        ),
    })
    .optional(),
  deletionPolicy: z
    .enum(['Orphan', 'Destroy'])
    .default('Orphan')
    .describe('Whether deleting the Stack leaves its resources, or destroys them without a further approval.'),
  timeouts: timeouts.prefault({}).describe('The deadline of each stage.'),
  runner: z
    .strictObject({
      serviceAccountName: objectName.optional().describe("The runner pod's identity. It needs no permissions."),
      podTemplate: podTemplate.optional().describe('Laid over the default runner pod.'),
    })
    .optional()
    .describe('The runner pod. Kubernetes only.'),
});

/** A spec with its defaults filled in. */
export type StackSpec = z.output<typeof stackSpec>;
export type SourceSpec = StackSpec['source'];
export type GitSpec = NonNullable<SourceSpec['git']>;
export type RunnerSpec = NonNullable<StackSpec['runner']>;
export type Timeouts = StackSpec['timeouts'];

export const DEFAULT_TIMEOUTS: Timeouts = timeouts.parse({});
