import { z } from 'zod';
import { exactValues, localReference, reference, sourcePath, withOneOf } from './fields';
import { HOST_PATTERN } from './reasons';

const key = z.string().min(1).max(253);
const optional = z.boolean().optional();
const filePath = sourcePath.min(1);

const item = z.strictObject({
  key: key.describe('A key, or the name of an output.'),
  as: z
    .string()
    .max(253)
    .regex(/^[^\s"=]+$/, 'must be the name of a variable')
    .optional()
    .describe('The variable. Default: the key.'),
  format: z
    .enum(['String', 'JSON', 'HCL'])
    .optional()
    .describe('How to read a value that is text. Default: as a string. Other values keep their type.'),
  optional: optional.describe('Carry on if the key is missing.'),
});

const WHOLE_FILE = 'items cannot pick from a file';

const varsSource = withOneOf(
  z.strictObject({
    file: filePath.optional().describe("A .tfvars or .tfvars.json file, relative to the source's root."),
    secretRef: localReference.optional().describe('Its values are masked in logs, plans and status.'),
    configMapRef: localReference.optional(),
    values: exactValues.optional().describe('Values of any type.'),
    inputs: z
      .array(z.strictObject({ as: key.describe('Its name in templates.'), secretRef: localReference }))
      .max(64)
      .optional()
      .describe('Makes the text in `values` templates, in which `${{ .name.key }}` is a key of one of these Secrets.'),
    stackRef: reference.optional().describe("That Stack's outputs, with their types. It implies `dependsOn`."),
    items: z
      .array(item)
      .max(256)
      .optional()
      .describe('Default: every key, or every output that the module has a variable for.'),
    optional: optional.describe('Carry on if the file, the object or one of `items` is missing.'),
  }),
  ['file', 'secretRef', 'configMapRef', 'values', 'stackRef'],
);

const ONLY_VALUES = 'inputs can only go with values';

const varsFrom = z
  .array(varsSource)
  .max(64)
  .refine((sources) => sources.every(({ file, items }) => !file || !items), WHOLE_FILE)
  .refine((sources) => sources.every(({ inputs, values }) => !inputs || values), ONLY_VALUES)
  .meta({
    'x-kubernetes-validations': [
      { rule: 'self.all(source, !has(source.file) || !has(source.items))', message: WHOLE_FILE },
      { rule: 'self.all(source, !has(source.inputs) || has(source.values))', message: ONLY_VALUES },
    ],
  });

const keyReference = z.strictObject({ ...localReference.shape, key, optional });
const wholeReference = z.strictObject({ ...localReference.shape, optional });

const envVar = withOneOf(
  z.strictObject({
    name: z
      .string()
      .max(253)
      .regex(/^[^=\s]+$/, 'must be the name of an environment variable'),
    value: z.string().optional().describe('`$(NAME)` stands for a variable of `envFrom`, or an earlier one of `env`.'),
    valueFrom: withOneOf(
      z.strictObject({ secretKeyRef: keyReference.optional(), configMapKeyRef: keyReference.optional() }),
      ['secretKeyRef', 'configMapKeyRef'],
    ).optional(),
  }),
  ['value', 'valueFrom'],
  'at most',
);

const envSource = withOneOf(
  z.strictObject({
    prefix: z
      .string()
      .max(253)
      .regex(/^[^=\s]*$/, 'must be the start of the name of an environment variable')
      .optional()
      .describe('Put before each key.'),
    secretRef: wholeReference.optional(),
    configMapRef: wholeReference.optional(),
  }),
  ['secretRef', 'configMapRef'],
);

const file = withOneOf(
  z.strictObject({
    secretRef: keyReference.optional(),
    configMapRef: keyReference.optional(),
    path: filePath.describe('Relative to `location`.'),
    location: z
      .enum(['Workspace', 'Home'])
      .default('Workspace')
      .describe("`Workspace` is the source's root, and `Home` is the engine's `$HOME`."),
  }),
  ['secretRef', 'configMapRef'],
);

const credential = z.strictObject({
  host: z
    .string()
    .max(260)
    .regex(HOST_PATTERN, 'must be a host, or host:port')
    .describe('As it is in the address, with the port if that has one. For plain HTTP, add `:80`.'),
  secretRef: localReference.describe('With the keys of `source.git.secretRef`, or with `token` for a registry.'),
});

/** The fields of a Stack that say what its engine is given, besides the source. */
export const inputFields = {
  varsFrom: varsFrom.optional().describe('Where variables come from. Later entries win, and `vars` wins over all.'),
  vars: exactValues.optional().describe("Input variables, of any type. They win over the module's own .tfvars files."),
  env: z.array(envVar).max(256).optional().describe("The engine's environment, as in a container."),
  envFrom: z.array(envSource).max(64).optional().describe('Each key is an environment variable. `env` wins.'),
  files: z.array(file).max(64).optional().describe('Files to write before the engine starts.'),
  credentials: z.array(credential).max(32).optional().describe('For private modules and registries.'),
  cliConfigSecretRef: localReference
    .optional()
    .describe("Its one key, or its one key that ends in `.tfrc`, replaces the runner's CLI configuration."),
};

export type VarsSource = z.output<typeof varsSource>;
export type VarsItem = z.output<typeof item>;
export type KeyReference = z.output<typeof keyReference>;
