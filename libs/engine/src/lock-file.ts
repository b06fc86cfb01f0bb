import { parseLockFile, type Block } from './lock-file-syntax';

export const LOCK_FILE = '.terraform.lock.hcl';

/** What a dependency lock file says of one provider. */
export interface Pin {
  version: string | undefined;
  hashes: string[];
}

/** By provider address. Undefined if the file cannot be read, which does not mean that it pins nothing. */
export function pinsIn(lockFile: string): Map<string, Pin> | undefined {
  const pins = providersIn(lockFile)?.map(({ labels: [address = ''], attributes }): [string, Pin] => [
    address,
    { version: attributes.get('version')?.strings[0], hashes: attributes.get('hashes')?.strings ?? [] },
  ]);
  return pins && new Map(pins);
}

/** Adds a hash to those of one provider, as the engine does when it has verified a download. */
export function withHash(lockFile: string, address: string, hash: string): string {
  const block = providersIn(lockFile)?.find(({ labels }) => labels[0] === address);
  const at = block?.attributes.get('hashes')?.opensAt;
  return at === undefined ? lockFile : `${lockFile.slice(0, at)}\n    "${hash}",${lockFile.slice(at)}`;
}

function providersIn(lockFile: string): Block[] | undefined {
  try {
    const blocks = parseLockFile(lockFile);
    return blocks.every(({ type }) => type === 'provider') ? blocks : undefined;
  } catch {
    // The engine says what is wrong with it.
    return undefined;
  }
}
