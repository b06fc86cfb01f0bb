import { z } from 'zod';

const variableSource = z.object({
  origin: z.string().describe('What gives them, such as `Stack infra/network`, `spec.vars` or a file of the source.'),
  external: z
    .boolean()
    .optional()
    .describe('It is a Stack, a Secret or a ConfigMap, which can change with no edit to this Stack or its source.'),
  names: z.array(z.string()).describe('The variables that it gives a value.'),
});
export type VariableSource = z.infer<typeof variableSource>;

export const basis = z.object({
  stackUid: z.string().describe("The Stack's uid, which tells it from an earlier Stack of its name."),
  module: z.string().describe('Which root module it is: its source and path, without a branch, tag or version.'),
  variables: z.array(variableSource).describe('Where its variables come from. Later ones win.'),
  unset: z
    .array(z.string())
    .optional()
    .describe('The variables that the module declares and nothing gives. Left out if only the runner sees the module.'),
  inPlan: z
    .object({
      set: z.array(z.string()).describe('The variables with a value other than their default.'),
      defaulted: z.array(z.string()).describe('The variables with their default.'),
    })
    .optional()
    .describe("What the engine's plan shows, which covers values that only the runner sees, such as a unit's inputs."),
  targets: z.array(z.string()).optional().describe("The Stack's `spec.targets`, if it has any."),
});
/** What a plan rests on. The ledger keeps that of the last apply, and a plan that rests on something else may be held. */
export type Basis = z.infer<typeof basis>;
