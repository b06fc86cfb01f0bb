import { parentPort } from 'node:worker_threads';
import { isLosslessNumber, parse as parseJson } from 'lossless-json';
import type { ParseRequest, Query, WorkerMessage } from './messages';
import { referencesOfModule, referencesOfUnit } from './references';

// The cast stops TypeScript from loading the library's typings, which would add browser globals to every project.
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-assertion
const { parse: parseNative } = (await import('@cdktn/hcl2json' as string)) as {
  parse: (name: string, text: string) => Promise<unknown>;
};

/** The prefixes with which hcl2json reports an invalid file. Any other error means that the parser itself failed. */
const FILE_ERRORS = ['parse config: ', 'convert to HCL: '];

/** A backend or registry setting is treated as a credential if its name ends in one of these. */
const CREDENTIAL_NAMES = ['token', 'password', 'secret', 'secret_key', 'access_key', 'encryption_key', 'customer_key'];

const QUERIES: Record<Query, (document: unknown) => string[]> = {
  variables: (document) => labelsOf(document, 'variable'),
  outputs: (document) => labelsOf(document, 'output'),
  keys: keysOf,
  values: valuesOf,
  credentials: credentialsOf,
  module_references: (document) =>
    referencesOfModule(inLabelledBlocks(document, 'module', 'source'), valuesOf(document)),
  unit_references: (document) =>
    referencesOfUnit(
      valuesAt(document, ['terraform', 'source']),
      inLabelledBlocks(document, 'dependency', 'config_path'),
      valuesOf(document),
    ),
  required_version: (document) => valuesAt(document, ['terraform', 'required_version']),
  compatible_with: (document) => valuesAt(document, ['language', 'compatible_with', 'opentofu']),
  terraform_version_constraint: (document) => valuesAt(document, ['terraform_version_constraint']),
  terragrunt_version_constraint: (document) => valuesAt(document, ['terragrunt_version_constraint']),
};

/** Returns the values of an attribute. `path` has the types of the enclosing blocks, and then the attribute's name. */
function valuesAt(value: unknown, [first, ...rest]: string[]): string[] {
  if (first === undefined) return valuesOf(value);
  return membersOf(value).flatMap(([name, member]) => (name === first ? valuesAt(member, rest) : []));
}

function inLabelledBlocks(document: unknown, blockType: string, attribute: string): string[] {
  const blocks = membersOf(document).flatMap(([type, byLabel]) => (type === blockType ? membersOf(byLabel) : []));
  return blocks.flatMap(([, body]) => valuesAt(body, [attribute]));
}

function labelsOf(document: unknown, blockType: string): string[] {
  return membersOf(document).flatMap(([key, blocks]) => (key === blockType ? keysOf(blocks) : []));
}

/**
 * Returns the members of an object, or of every object in a list. HCL's JSON syntax allows a body or a set of blocks to
 * be written in either form.
 */
function membersOf(value: unknown): [string, unknown][] {
  return [value].flat().flatMap((each) => (typeof each === 'object' && each !== null ? Object.entries(each) : []));
}

function keysOf(value: unknown): string[] {
  return membersOf(value).flatMap(([key]) => (key === '//' ? [] : key));
}

function valuesOf(value: unknown): string[] {
  if (typeof value === 'string' || typeof value === 'number' || isLosslessNumber(value)) return [value.toString()];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(valuesOf) : [];
}

function credentialsOf(value: unknown): string[] {
  return membersOf(value).flatMap(([name, member]) =>
    typeof member === 'string' && CREDENTIAL_NAMES.some((ending) => name.endsWith(ending))
      ? member
      : credentialsOf(member),
  );
}

async function answer({ query, syntax, text }: ParseRequest): Promise<WorkerMessage> {
  try {
    // Parse JSON with lossless-json, which throws on a duplicate key. JSON.parse would silently drop the first of two
    // `variable` keys, although Terraform and OpenTofu read both.
    return { found: QUERIES[query](syntax === 'json' ? parseJson(text) : await parseNative('line', text)) };
  } catch (error) {
    const message = error instanceof Error ? error.message : '';
    const prefix = syntax === 'json' ? '' : FILE_ERRORS.find((each) => message.startsWith(each));
    return prefix === undefined ? 'crashed' : { problem: message.slice(prefix.length) };
  }
}

await parseNative('empty', '');
// The HCL parser is Go compiled to WebAssembly, and Go writes its crash reports to stderr through the global `fs`.
// Replace that global to discard the reports, which would corrupt the control plane's JSON log.
Object.assign(globalThis, { fs: { writeSync: (_: number, bytes: Uint8Array) => bytes.length } });
// Treat a console warning as a crash. The parser is Go compiled to WebAssembly, and a warning is the only sign that its
// Go runtime has exited, for example because it ran out of memory.
console.warn = () => parentPort?.postMessage('crashed' satisfies WorkerMessage);
parentPort?.on('message', (request: ParseRequest) => {
  void answer(request).then((message) => parentPort?.postMessage(message));
});
parentPort?.postMessage('ready' satisfies WorkerMessage);
