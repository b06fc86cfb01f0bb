import { z } from 'zod';
import { addresses, cel, namespaceName, objectName } from '../schema/fields';
import { runApproval } from './approval';
import { recoverSpec } from './recovery';
import { stateCommand } from './state-command';

export const runOptions = z.object({
  planOnly: z
    .boolean()
    .optional()
    .describe('If true, the Run makes a plan for review only. The plan is never applied.'),
  refreshOnly: z
    .boolean()
    .optional()
    .describe('If true, the Run updates the state to match the real resources, and changes no resource.'),
  destroy: z
    .boolean()
    .optional()
    .describe(
      "If true, the Run destroys the Stack's resources. After this Run, the Stack's next plan needs a person's approval.",
    ),
  replace: addresses.describe('The addresses of resources to replace, as with `-replace`.'),
  targets: addresses.describe(
    "Limits the plan to these resources and modules, as `-target` does. After this Run, the Stack's next plan needs a person's approval.",
  ),
  stateCommand: stateCommand
    .optional()
    .describe(
      "Makes the Run read or edit the state, instead of planning. It changes no resource. After an edit, the Stack's next plan needs a person's approval. `terrapulse state list`, `show`, `mv`, `rm` and `import` set this field.",
    ),
});
/** The options that a user can set on a Run that they create themselves (a one-off Run). */
export type RunOptions = z.infer<typeof runOptions>;

const ONE_MODE = 'set at most one of refreshOnly, destroy and replace';
const ONLY_RECOVER = 'recover cannot be combined with refreshOnly, destroy, replace or targets';
const ONLY_STATE = 'stateCommand cannot be combined with refreshOnly, destroy, replace, targets or recover';
const CEL_MODES = [
  'self.?refreshOnly.orValue(false)',
  'self.?destroy.orValue(false)',
  'size(self.?replace.orValue([])) > 0',
];
const CEL_PLAN_FLAGS = [...CEL_MODES, 'size(self.?targets.orValue([])) > 0'].join(' || ');

export const runSpec = z
  .strictObject({
    stack: objectName
      .meta(cel('self == oldSelf', 'cannot be changed'))
      .describe('The Stack, in the same namespace, that this Run plans and applies.'),
    ...runOptions.shape,
    recover: recoverSpec
      .optional()
      .describe(
        'Makes this Run a recovery, which plans the import of resources that a killed apply left out of the state. Entries that earlier recoveries gave in `ids` and `create` still apply. `terrapulse recover` sets this field.',
      ),
    preview: z
      .strictObject({
        namespace: namespaceName.describe("The PullRequest's namespace."),
        name: objectName.describe("The PullRequest's name."),
      })
      .optional()
      .describe(
        'Marks the Run as a preview for this PullRequest. Only the control plane sets this field, and a Run that the PullRequest does not name is cancelled.',
      ),
    approval: runApproval.optional().describe('Approves the waiting plan. `terrapulse approve` sets it.'),
    cancel: z
      .boolean()
      .optional()
      .describe(
        'Stops the Run. If it is applying, the engine gets one interrupt signal, so that it saves its state before it stops. `terrapulse cancel` sets this field.',
      ),
  })
  .refine(
    ({ refreshOnly, destroy, replace }) => [refreshOnly, destroy, replace?.length].filter(Boolean).length <= 1,
    ONE_MODE,
  )
  .refine(
    ({ recover, refreshOnly, destroy, replace, targets }) =>
      !recover || ![refreshOnly, destroy, replace?.length, targets?.length].some(Boolean),
    ONLY_RECOVER,
  )
  .refine(
    ({ stateCommand: command, recover, refreshOnly, destroy, replace, targets }) =>
      !command || ![recover, refreshOnly, destroy, replace?.length, targets?.length].some(Boolean),
    ONLY_STATE,
  )
  .meta({
    'x-kubernetes-validations': [
      { rule: `${CEL_MODES.map((mode) => `(${mode} ? 1 : 0)`).join(' + ')} <= 1`, message: ONE_MODE },
      { rule: `!has(self.recover) || !(${CEL_PLAN_FLAGS})`, message: ONLY_RECOVER },
      { rule: `!has(self.stateCommand) || !(has(self.recover) || ${CEL_PLAN_FLAGS})`, message: ONLY_STATE },
      ...[...runOptions.keyof().options, 'recover', 'preview'].map((field) => ({
        rule: `has(self.${field}) ? has(oldSelf.${field}) && self.${field} == oldSelf.${field} : !has(oldSelf.${field})`,
        message: `${field} cannot be changed`,
      })),
    ],
  });

export type RunSpec = z.infer<typeof runSpec>;
