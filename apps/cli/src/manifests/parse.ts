import {
  API_VERSION,
  checkTemplate,
  describeProblem,
  namespaceName,
  notifierSpec,
  objectName,
  policySpec,
  runnerPoolSpec,
  stackSetSpec,
  stackSpec,
  stringMap,
  type Problem,
} from '@terrapulse/api';
import { z } from 'zod';
import { check } from './check';
import { readItems } from './yaml/documents';

/**
 * Metadata fields that the store adds to an object. A manifest may contain them, so that the output of `get -o yaml`
 * can be applied again. Their values are ignored.
 */
const STORED = Object.fromEntries(
  ['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields', 'finalizers', 'ownerReferences'].map(
    (field) => [field, z.unknown().optional()],
  ),
);

const metadata = z.strictObject({
  name: objectName,
  namespace: namespaceName.optional(),
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
  ...STORED,
});
const base64Map = z.record(
  z.string(),
  z.base64('must be base64; plain text goes under stringData in a Secret, and data in a ConfigMap'),
);
const core = { apiVersion: z.literal('v1'), metadata };
const ours = { apiVersion: z.literal(API_VERSION), metadata, status: z.unknown().optional() };

const KINDS = {
  Stack: z.strictObject({ ...ours, kind: z.literal('Stack'), spec: stackSpec }),
  StackSet: z.strictObject({ ...ours, kind: z.literal('StackSet'), spec: stackSetSpec }),
  RunnerPool: z.strictObject({ ...ours, kind: z.literal('RunnerPool'), spec: runnerPoolSpec }),
  Policy: z.strictObject({ ...ours, kind: z.literal('Policy'), spec: policySpec }),
  Notifier: z.strictObject({ ...ours, kind: z.literal('Notifier'), spec: notifierSpec }),
  Secret: z.strictObject({
    ...core,
    kind: z.literal('Secret'),
    type: z.string().optional(),
    data: base64Map.optional(),
    stringData: stringMap.optional(),
  }),
  ConfigMap: z.strictObject({
    ...core,
    kind: z.literal('ConfigMap'),
    data: stringMap.optional(),
    binaryData: base64Map.optional(),
  }),
};
const header = z.object({
  kind: z.enum(['Stack', 'StackSet', 'RunnerPool', 'Policy', 'Notifier', 'Secret', 'ConfigMap']),
});
/**
 * The schema for an item with no `kind`. It accepts the fields of every kind, so that a misspelling such as `knid` is
 * the only field that gets reported as unknown.
 */
const anyKind = z.strictObject({
  ...Object.fromEntries(
    Object.values(KINDS)
      .flatMap(({ shape }) => Object.keys(shape))
      .map((field) => [field, z.unknown().optional()]),
  ),
  ...header.shape,
});

export type StackManifest = z.infer<typeof KINDS.Stack>;
/** The manifest of an object that Stacks refer to or are made from. */
export type InputManifest = z.infer<(typeof KINDS)[Exclude<keyof typeof KINDS, 'Stack'>]>;

export interface ParsedManifests {
  stacks: StackManifest[];
  inputs: InputManifest[];
  /** Each problem has the form "file:line: field: what is wrong". */
  problems: string[];
}

export function parseManifests(bytes: Buffer, file: string): ParsedManifests {
  const parsed: ParsedManifests = { stacks: [], inputs: [], problems: [] };
  for (const { value, placeOf } of readItems(bytes, file, { problems: parsed.problems, ambiguous: 'refuse' })) {
    const result = toManifest(value);
    if (Array.isArray(result))
      parsed.problems.push(...result.map((problem) => `${placeOf(problem.path)}: ${describeProblem(problem)}`));
    else if (result.kind === 'Stack') parsed.stacks.push(result);
    else parsed.inputs.push(result);
  }
  return parsed;
}

function toManifest(item: unknown): StackManifest | InputManifest | Problem[] {
  if (Array.isArray(item)) return [{ path: [], message: 'is a bare list; put it under "items" of a "kind: List"' }];
  if ((item as { kind?: unknown }).kind === 'PullRequest')
    return [
      {
        path: ['kind'],
        message: 'only the control plane writes PullRequests; to get them, set spec.previews in a Stack',
      },
    ];
  const kind = check(Object.hasOwn(item as object, 'kind') ? header : anyKind, item);
  if (!kind.valid) return kind.problems;
  const result = check<StackManifest | InputManifest>(KINDS[kind.value.kind], item);
  if (!result.valid) return result.problems;
  const problems = result.value.kind === 'StackSet' ? checkTemplate(result.value.spec) : [];
  return problems.length > 0 ? problems : result.value;
}
