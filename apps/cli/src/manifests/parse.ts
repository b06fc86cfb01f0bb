import {
  API_VERSION,
  namespaceName,
  objectName,
  runnerPoolSpec,
  stackSpec,
  stringMap,
  validate,
  describeProblem,
  type Problem,
} from '@terrapulse/api';
import { isSafeNumber } from 'lossless-json';
import { isMap, isNode, isScalar, LineCounter, parseAllDocuments, visit, type Document } from 'yaml';
import { z } from 'zod';

/** Booleans and octal numbers in YAML 1.1, which kubectl reads, but not in YAML 1.2. */
const AMBIGUOUS = /^(y|n|yes|no|on|off|0[0-7]+)$/i;

/** What a store adds. It is accepted and dropped, so that the output of `get -o yaml` can be applied. */
const STORED = Object.fromEntries(
  ['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields'].map((field) => [
    field,
    z.unknown().optional(),
  ]),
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
  RunnerPool: z.strictObject({ ...ours, kind: z.literal('RunnerPool'), spec: runnerPoolSpec }),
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
const header = z.object({ kind: z.enum(['Stack', 'RunnerPool', 'Secret', 'ConfigMap']) });

export type StackManifest = z.infer<typeof KINDS.Stack>;
/** What a Stack can refer to. */
export type InputManifest = z.infer<typeof KINDS.RunnerPool | typeof KINDS.Secret | typeof KINDS.ConfigMap>;

export interface Parsed {
  stacks: StackManifest[];
  inputs: InputManifest[];
  /** Each as "file:line: field: what is wrong". */
  problems: string[];
}

/** Reads YAML or JSON, with any number of documents and `List`s. */
export function parseManifests(bytes: Buffer, file: string): Parsed {
  const lineCounter = new LineCounter();
  const parsed: Parsed = { stacks: [], inputs: [], problems: [] };
  const text = decode(bytes).replace(/\r\n?/g, '\n');
  for (const document of parseAllDocuments(text, { lineCounter, merge: true, prettyErrors: false })) {
    const report = (offset: number, message: string): void => {
      parsed.problems.push(`${file}:${lineCounter.linePos(offset).line}: ${message}`);
    };
    const [error] = document.errors;
    if (error) {
      const line = text.split('\n')[lineCounter.linePos(error.pos[0]).line - 1] ?? '';
      report(error.pos[0], error.message + (line.includes('\u00a0') ? '; this line has a no-break space' : ''));
      continue;
    }
    visit(document, {
      Scalar: (key, { type, source = '', range }) => {
        if (key === 'key' || type !== 'PLAIN') return;
        if (/^-?\d+\.\d+$/.test(source) && !isSafeNumber(source)) {
          report(
            range?.[0] ?? 0,
            `${source} has too many digits to keep them all; put it in quotes, and the engine reads it exactly`,
          );
        }
        if (!AMBIGUOUS.test(source)) return;
        report(
          range?.[0] ?? 0,
          `${source} is read differently by kubectl; put it in quotes, or write true, false or a plain number`,
        );
      },
    });
    let value: unknown;
    try {
      value = document.toJS();
    } catch (cause) {
      report(document.range[0], cause instanceof Error ? cause.message : 'cannot be read');
    }
    for (const { item, path } of itemsOf(value)) {
      const result = check(item);
      if (Array.isArray(result))
        for (const problem of result) report(offsetOf(document, [...path, ...problem.path]), describeProblem(problem));
      else if (result.kind === 'Stack') parsed.stacks.push(result);
      else parsed.inputs.push(result);
    }
  }
  return parsed;
}

/** Windows PowerShell writes UTF-16 when output is redirected. */
export function decode(bytes: Buffer): string {
  const encoding =
    bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : bytes[0] === 0xfe && bytes[1] === 0xff ? 'utf-16be' : 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new Error('is not UTF-8 or UTF-16 text; save it as UTF-8', { cause });
  }
}

function itemsOf(value: unknown): { item: unknown; path: PropertyKey[] }[] {
  if (value === null || value === undefined) return [];
  const { kind, items } = value as { kind?: unknown; items?: unknown };
  const isList = typeof kind === 'string' && kind.endsWith('List') && Array.isArray(items);
  return isList ? items.map((item: unknown, index) => ({ item, path: ['items', index] })) : [{ item: value, path: [] }];
}

function check(item: unknown): StackManifest | InputManifest | Problem[] {
  const kind = validate(header, item);
  if (!kind.valid) return kind.problems;
  const result = validate<StackManifest | InputManifest>(KINDS[kind.value.kind], item);
  return result.valid ? result.value : result.problems;
}

/** Where the field is written, or else the nearest field around it. */
function offsetOf(document: Document.Parsed, path: PropertyKey[]): number {
  for (let depth = path.length; depth > 0; depth--) {
    const parent = depth === 1 ? document.contents : document.getIn(path.slice(0, depth - 1), true);
    const pair = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path[depth - 1])
      : undefined;
    if (isNode(pair?.key) && pair.key.range) return pair.key.range[0];
  }
  return document.contents?.range[0] ?? 0;
}
