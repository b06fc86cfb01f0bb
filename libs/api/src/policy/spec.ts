import { z } from 'zod';
import { cel, duration, localReference, withOneOf } from '../schema/fields';
import { labelSelector } from '../schema/label-selector';

const rego = withOneOf(
  z.strictObject({
    inline: z
      .record(z.string(), z.string())
      .optional()
      .describe('The files, by name. Rules go in `.rego` files, and data in `.json` or `.yaml` files.'),
    configMapRef: localReference
      .extend({ name: localReference.shape.name.describe("The ConfigMap's name, in the Policy's namespace.") })
      .optional()
      .describe('A ConfigMap whose keys are the files.'),
    packages: z
      .array(z.string().min(1).max(253))
      .min(1)
      .max(50)
      .optional()
      .describe("The packages whose rules count, like conftest's `--namespace`. Default: every package."),
  }),
  ['inline', 'configMapRef'],
);
export type RegoSpec = z.output<typeof rego>;

const window = z.strictObject({
  kind: z
    .enum(['Allow', 'Deny'])
    .describe('If a Policy has `Allow` windows, one of them must be open. No `Deny` window may be open.'),
  schedule: z
    .string()
    .max(128)
    .regex(/^\s*(\S+\s+){4}\S+\s*$/, 'must be a cron schedule of five fields, such as "0 8 * * 1-4"')
    .describe('When the window opens, as a cron schedule of five fields.'),
  duration: duration.describe('How long the window stays open.'),
  timeZone: z.string().max(64).default('UTC').describe("The schedule's time zone, such as `Europe/Berlin`."),
});
export type WindowSpec = z.output<typeof window>;

const HAS_A_RULE = 'set at least one of rego, protect and windows';

export const policySpec = z
  .strictObject({
    namespaceSelector: labelSelector
      .optional()
      .describe(
        "Only for a Policy in the control plane's namespace: the namespaces that it holds for. Default: all of them.",
      ),
    stackSelector: labelSelector
      .optional()
      .describe(
        'The Stacks that the Policy holds for. Default: all of them. A Stack that has matched once stays covered if its labels change, until this selector changes.',
      ),
    exclude: z
      .array(
        z
          .string()
          .max(317)
          .regex(/^([a-z0-9-]+\/)?[a-z0-9.-]+$/, 'must be NAME or NAMESPACE/NAME'),
      )
      .max(1000)
      .optional()
      .describe(
        "Stacks that the Policy does not hold for, as `NAMESPACE/NAME`, or as `NAME` in the Policy's namespace.",
      ),
    rego: rego
      .optional()
      .describe("Rules that judge each plan. They follow conftest's `deny`, `violation` and `warn`, and add `hold`."),
    protect: z
      .array(z.string().min(1).max(1024))
      .min(1)
      .max(100)
      .optional()
      .describe(
        "Patterns of resource addresses, in which `*` matches any text. A plan that deletes, replaces or forgets a match waits for a person's approval.",
      ),
    windows: z.array(window).min(1).max(20).optional().describe('The times at which an apply may start.'),
  })
  .refine(({ rego, protect, windows }) => [rego, protect, windows].some(Boolean), HAS_A_RULE)
  .meta(cel('has(self.rego) || has(self.protect) || has(self.windows)', HAS_A_RULE));

/** A spec with its defaults filled in. */
export type PolicySpec = z.output<typeof policySpec>;
