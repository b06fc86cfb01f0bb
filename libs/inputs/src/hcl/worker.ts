import { parentPort } from 'node:worker_threads';
import { isLosslessNumber, parse as parseJson } from 'lossless-json';
import type { ParseRequest, Query, WorkerMessage } from './messages';

// The cast keeps the library's typings out. They would add the browser's globals to every project.
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-assertion
const { parse: parseNative } = (await import('@cdktn/hcl2json' as string)) as {
  parse: (name: string, text: string) => Promise<unknown>;
};

/** How the library begins an error that is about the file. Any other error is the parser's own. */
const FILE_ERRORS = ['parse config: ', 'convert to HCL: '];

/** How the name of a backend's or a registry's setting ends if its value is a credential. */
const CREDENTIAL_NAMES = ['token', 'password', 'secret', 'secret_key', 'access_key', 'encryption_key', 'customer_key'];

const QUERIES: Record<Query, (document: unknown) => string[]> = {
  variables: (document) => labelsOf(document, 'variable'),
  outputs: (document) => labelsOf(document, 'output'),
  keys: keysOf,
  values: valuesOf,
  credentials: credentialsOf,
};

function labelsOf(document: unknown, blockType: string): string[] {
  return membersOf(document).flatMap(([key, blocks]) => (key === blockType ? keysOf(blocks) : []));
}

/** In JSON, a body and a set of blocks may each be one object or a list of them. */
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
    // JSON.parse would keep only the last of two `variable` keys, where the engines read both. This parser throws.
    return { found: QUERIES[query](syntax === 'json' ? parseJson(text) : await parseNative('line', text)) };
  } catch (error) {
    const message = error instanceof Error ? error.message : '';
    const prefix = syntax === 'json' ? '' : FILE_ERRORS.find((each) => message.startsWith(each));
    return prefix === undefined ? 'crashed' : { problem: message.slice(prefix.length) };
  }
}

await parseNative('empty', '');
// Go prints a crash through this global, straight to the process's stderr, where it would break the JSON log.
Object.assign(globalThis, { fs: { writeSync: (_: number, bytes: Uint8Array) => bytes.length } });
// When Go exits, as it does without memory, this warning is the only sign.
console.warn = () => parentPort?.postMessage('crashed' satisfies WorkerMessage);
parentPort?.on('message', (request: ParseRequest) => {
  void answer(request).then((message) => parentPort?.postMessage(message));
});
parentPort?.postMessage('ready' satisfies WorkerMessage);
