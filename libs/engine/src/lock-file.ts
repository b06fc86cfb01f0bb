export const LOCK_FILE = '.terraform.lock.hcl';

/** What a dependency lock file says of one provider. */
export interface Pin {
  version: string | undefined;
  hashes: string[];
}

const COMMENTS = /("[^"\n]*")|(?:#|\/\/).*|\/\*[^]*?\*\//g;
const BLOCKS = /\bprovider\s+"([^"]+)"\s*\{([^}]*)\}/g;

/** By provider address. What is wrong with a malformed file is left for the engine to say. */
export function pinsIn(lockFile: string): Map<string, Pin> {
  return new Map(
    [...withoutComments(lockFile).matchAll(BLOCKS)].map(([, address = '', body = '']) => [
      address,
      { version: /\bversion\s*=\s*"([^"]+)"/.exec(body)?.[1], hashes: body.match(/(?<=")\w+:[^"]+(?=")/g) ?? [] },
    ]),
  );
}

/** Adds a hash to those of one provider, as the engine does when it has verified a download. */
export function withHash(lockFile: string, address: string, hash: string): string {
  return withoutComments(lockFile).replace(BLOCKS, (block, found) =>
    found === address ? block.replace(/\bhashes\s*=\s*\[/, `$&\n    "${hash}",`) : block,
  );
}

function withoutComments(text: string): string {
  return text.replace(COMMENTS, '$1');
}
