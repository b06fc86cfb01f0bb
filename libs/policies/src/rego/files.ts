import { FailureError } from '@terrapulse/failures';
import { clip, decode, messageOf } from '@terrapulse/text';

/** The text of a Policy's Rego and data files, by their relative paths. */
export type RegoFiles = Map<string, string>;

const SAFE_PATH = /^[\w-][\w.-]*(\/[\w-][\w.-]*)*$/;
const LOADED = /\.(rego|json|ya?ml)$/;
const LOOKS_LIKE_REGO = /^\s*package \S/m;
const MAX_FILES = 500;

/**
 * Returns the files that OPA should load, in the order of their names. Tests and documents are left out, so that a whole
 * folder of conftest policies can be put in a ConfigMap. Throws `PolicyFailed` for a file that would be ignored by mistake.
 */
export function regoFilesIn(entries: Iterable<[name: string, content: Uint8Array]>): RegoFiles {
  const files: RegoFiles = new Map();
  for (const [name, content] of [...entries].sort(([a], [b]) => (a < b ? -1 : 1))) {
    if (/(_test\.rego|\.md)$/.test(name)) continue;
    if (!LOADED.test(name)) {
      if (LOOKS_LIKE_REGO.test(decode(content, { fatal: false })))
        throw badFile(name, 'has Rego, so its name must end in .rego');
    } else if (!SAFE_PATH.test(name) || name.length > 253) {
      throw badFile(name, 'needs a name of letters, digits, "-", "_", "." and "/", in which no part starts with "."');
    } else files.set(name, textOf(name, content));
  }
  if (files.size > MAX_FILES)
    throw new FailureError('PolicyFailed', { message: `It has more than ${MAX_FILES} files.` });
  if ([...files.keys()].some(isRego)) return files;
  throw new FailureError('PolicyFailed', { message: 'It has no .rego file other than tests.' });
}

export function isRego(name: string): boolean {
  return name.endsWith('.rego');
}

function textOf(name: string, content: Uint8Array): string {
  try {
    return decode(content);
  } catch (error) {
    throw badFile(name, messageOf(error));
  }
}

function badFile(name: string, problem: string): FailureError {
  return new FailureError('PolicyFailed', { message: `Its file ${JSON.stringify(clip(name, 100))} ${problem}.` });
}
