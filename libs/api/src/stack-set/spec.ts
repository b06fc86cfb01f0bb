import { z } from 'zod';
import { cel, exactValues, sourcePath, stringMap, withOneOf } from '../schema/fields';
import { source } from '../stack/spec/source';
import { workspace } from '../stack/spec/backend';

const folder = sourcePath.min(1);
// `sourcePath` is not used for these, because its CEL rule would exceed the API server's budget in lists of lists.
const pattern = z
  .string()
  .max(1024)
  .regex(/^[^/!]/, 'must be relative to the source\'s root, and cannot start with "!"');
const patterns = z.array(pattern).max(256);

const metadata = z.strictObject({
  name: z
    .string()
    .min(1)
    .max(512)
    .optional()
    .describe(
      "The name of a new Stack. Default: the set's name, the folder's path and the variant, joined by `-`. A Stack that exists keeps its name.",
    ),
  labels: stringMap.optional().describe('Labels for the Stack.'),
  annotations: stringMap.optional().describe('Annotations for the Stack.'),
});

const override = z.strictObject({
  paths: patterns.min(1).describe('Patterns for the folders that this entry applies to.'),
  variants: z
    .array(z.string().min(1).max(63))
    .max(64)
    .optional()
    .describe('Limits this entry to the Stacks of these variants.'),
  metadata: metadata.optional().describe('Merged into `template.metadata`.'),
  spec: exactValues
    .optional()
    .describe('Merged into `template.spec`. Maps are merged key by key, and any other value is replaced.'),
});

const variants = withOneOf(
  z.strictObject({
    paths: patterns.min(1).describe('Patterns for the folders that this entry applies to.'),
    workspaces: z
      .array(workspace)
      .min(1)
      .max(64)
      .optional()
      .describe('Makes a Stack for each of these workspaces. The variant is the name of the workspace.'),
    varFiles: folder
      .optional()
      .describe(
        "Makes a Stack for each variables file that matches this pattern, such as `env/*.tfvars`. The pattern is relative to the folder. The variant is the file's name without its extension.",
      ),
  }),
  ['workspaces', 'varFiles'],
);

const NO_MODULE = 'a StackSet cannot search source.module, which only runners download';

export const stackSetSpec = z
  .strictObject({
    source: source.describe('The source to search, as in a Stack. Each Stack of the set gets this source.'),
    include: patterns
      .optional()
      .describe(
        'Patterns for the folders to make Stacks for. They may use `*`, `?` and `**`. Default: every root module and Terragrunt unit.',
      ),
    exclude: patterns
      .optional()
      .describe('Patterns for folders to leave out, with all that is below them. They win over `include`.'),
    template: z
      .strictObject({
        metadata: metadata.optional().describe("Each Stack's name, labels and annotations."),
        spec: exactValues.optional().describe("Each Stack's spec, without `source` and `path`."),
      })
      .optional()
      .describe(
        'What the Stacks have in common. Any text may use `${{ .folder.path }}`, `${{ .folder.name }}`, `${{ .folder.slug }}`, `${{ index .folder.parts 0 }}` and `${{ .variant }}`.',
      ),
    overrides: z
      .array(override)
      .max(256)
      .optional()
      .describe('Changes to the template for some folders. Every entry that matches is applied, in order.'),
    variants: z
      .array(variants)
      .max(256)
      .optional()
      .describe('Makes several Stacks of one folder. The last entry that matches a folder is used.'),
    renames: z
      .array(
        z.strictObject({
          from: folder.describe('The old path of a folder.'),
          to: folder.describe('Its new path.'),
        }),
      )
      .max(256)
      .optional()
      .describe('Folders that have moved. The Stacks in and below such a folder follow it, and keep their state.'),
    dryRun: z
      .boolean()
      .optional()
      .describe('If true, the set only lists in its status what it would do, and creates or changes no Stack.'),
  })
  .refine((spec) => spec.source.module === undefined, { error: NO_MODULE, path: ['source', 'module'] })
  .meta(cel('!has(self.source.module)', NO_MODULE));

/** A spec with its defaults filled in. */
export type StackSetSpec = z.output<typeof stackSetSpec>;
/** A spec as a user writes it, before defaults are filled in. */
export type StackSetSpecInput = z.input<typeof stackSetSpec>;
