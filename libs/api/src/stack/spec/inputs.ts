import { HOST_PATTERN } from '@terrapulse/text';
import { z } from 'zod';
import { exactValues, localReference, reference, sourcePath, withOneOf } from '../../schema/fields';

const key = z.string().min(1).max(253);
const optional = z.boolean().optional();
const filePath = sourcePath.min(1);

const item = z.strictObject({
  key: key.describe(
    "The key to read from the Secret, the ConfigMap or `values`. With `stackRef`, this is the name of one of that Stack's outputs.",
  ),
  as: z
    .string()
    .max(253)
    .regex(/^[^\s"=]+$/, 'must be the name of a variable')
    .optional()
    .describe('The name of the variable to set. Default: the key.'),
  format: z
    .enum(['String', 'JSON', 'HCL'])
    .optional()
    .describe('How to parse a value that is text. Default: `String`. Values that are not text keep their type.'),
  optional: optional.describe('If true, it is not an error if the key is missing.'),
});

const WHOLE_FILE = 'items cannot pick from a file';

const varsSource = withOneOf(
  z.strictObject({
    file: filePath.optional().describe("A .tfvars or .tfvars.json file, relative to the source's root."),
    secretRef: localReference
      .optional()
      .describe('A Secret in which each key is a variable. Its values are masked in logs, plans and status.'),
    configMapRef: localReference.optional().describe('A ConfigMap in which each key is a variable.'),
    values: exactValues.optional().describe('Variables by name, with values of any type.'),
    inputs: z
      .array(
        z.strictObject({
          as: key.describe('The name by which templates in `values` refer to this Secret.'),
          secretRef: localReference.describe('The Secret that the templates read.'),
        }),
      )
      .max(64)
      .optional()
      .describe(
        'Secrets that strings in `values` can refer to. For example, `${{ .db.host }}` is replaced by the key `host` of the Secret that is listed with `as: db`.',
      ),
    stackRef: reference
      .optional()
      .describe(
        'A Stack whose outputs become variables, keeping their types. That Stack also becomes a dependency, as if it were in `dependsOn`.',
      ),
    items: z
      .array(item)
      .max(256)
      .optional()
      .describe('The keys or outputs to use. Default: every key, or every output that the module has a variable for.'),
    optional: optional.describe(
      'If true, it is not an error if the file, Secret, ConfigMap or Stack is missing, or if one of `items` is missing.',
    ),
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

const keyReference = z.strictObject({
  ...localReference.shape,
  key: key.describe('The key to read.'),
  optional: optional.describe('If true, it is not an error if the object or the key is missing.'),
});
const wholeReference = z.strictObject({
  ...localReference.shape,
  optional: optional.describe('If true, it is not an error if the object is missing.'),
});

const envVar = withOneOf(
  z.strictObject({
    name: z
      .string()
      .max(253)
      .regex(/^[^=\s]+$/, 'must be the name of an environment variable')
      .describe('The name of the environment variable.'),
    value: z
      .string()
      .optional()
      .describe('The value. `$(NAME)` is replaced by a variable from `envFrom`, or from an earlier entry of `env`.'),
    valueFrom: withOneOf(
      z.strictObject({
        secretKeyRef: keyReference.optional().describe('A key of a Secret. It is masked in logs, plans and status.'),
        configMapKeyRef: keyReference.optional().describe('A key of a ConfigMap.'),
      }),
      ['secretKeyRef', 'configMapKeyRef'],
    )
      .optional()
      .describe('Where the value comes from, in place of `value`.'),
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
      .describe('A prefix for the name of each variable.'),
    secretRef: wholeReference.optional().describe('A Secret. Its values are masked in logs, plans and status.'),
    configMapRef: wholeReference.optional().describe('A ConfigMap.'),
  }),
  ['secretRef', 'configMapRef'],
);

const fileContent = {
  secretRef: keyReference.optional().describe("The key of a Secret that holds the file's content."),
  configMapRef: keyReference.optional().describe("The key of a ConfigMap that holds the file's content."),
};

export const homeFile = withOneOf(
  z.strictObject({
    ...fileContent,
    path: filePath.describe("Where to write the file, relative to the engine's `$HOME`."),
  }),
  ['secretRef', 'configMapRef'],
);

const file = withOneOf(
  z.strictObject({
    ...fileContent,
    path: filePath.describe('Where to write the file, relative to `location`.'),
    location: z
      .enum(['Workspace', 'Home'])
      .default('Workspace')
      .describe(
        "The folder that `path` is relative to. `Workspace` is the source's root, and `Home` is the engine's `$HOME`.",
      ),
  }),
  ['secretRef', 'configMapRef'],
);

const credential = z.strictObject({
  host: z
    .string()
    .max(260)
    .regex(HOST_PATTERN, 'must be a host, or host:port')
    .describe(
      "The host as it appears in the module's or registry's address, including any port. For plain HTTP, add `:80`.",
    ),
  secretRef: localReference.describe(
    'A Secret with the credentials. For a git host, use the keys that are listed for `source.git.secretRef`. For a registry, use the key `token`.',
  ),
});

/** The fields of a Stack's spec that give the engine its variables, environment, files and credentials. */
export const inputFields = {
  varsFrom: varsFrom
    .optional()
    .describe(
      'Where variables come from. If several entries set a variable, the last entry wins. `vars` overrides every entry.',
    ),
  vars: exactValues.optional().describe("Input variables, of any type. They override the module's own .tfvars files."),
  env: z
    .array(envVar)
    .max(256)
    .optional()
    .describe("Environment variables for the engine, written like a container's `env`."),
  envFrom: z
    .array(envSource)
    .max(64)
    .optional()
    .describe('Secrets and ConfigMaps in which each key is an environment variable. `env` overrides these variables.'),
  files: z.array(file).max(64).optional().describe('Files to write before the engine starts.'),
  credentials: z
    .array(credential)
    .max(32)
    .optional()
    .describe(
      'Credentials for downloading private modules and using private registries, with one entry for each host.',
    ),
  cliConfigSecretRef: localReference
    .optional()
    .describe(
      'A Secret with a CLI configuration file for the engine, which is used instead of any such file that the runner has. If the Secret has several keys, exactly one must end in `.tfrc`, and that key is used.',
    ),
};

export type VarsSource = z.output<typeof varsSource>;
export type VarsItem = z.output<typeof item>;
export type KeyReference = z.output<typeof keyReference>;
