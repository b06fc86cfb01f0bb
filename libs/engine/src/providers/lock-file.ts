import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseLockFile, type Block } from './lock-file-syntax';

export const LOCK_FILE = '.terraform.lock.hcl';

/** The version and hashes that a dependency lock file records for one provider. */
export interface ProviderPin {
  version: string | undefined;
  hashes: string[];
}

/** Returns the text of the lock file in `dir`, which is empty if there is no such file. */
export function readLockFile(dir: string): Promise<string> {
  return readFile(join(dir, LOCK_FILE), 'utf8').catch(() => '');
}

/**
 * Returns the version and hashes of each provider in a lock file, by provider address. If the file cannot be parsed,
 * returns undefined. An empty map would wrongly suggest that the file pins no providers.
 */
export function pinsIn(lockFile: string): Map<string, ProviderPin> | undefined {
  const pins = providersIn(lockFile)?.map(({ labels: [address = ''], attributes }): [string, ProviderPin] => [
    address,
    { version: attributes.get('version')?.strings[0], hashes: attributes.get('hashes')?.strings ?? [] },
  ]);
  return pins && new Map(pins);
}

/**
 * Returns the lock file with one more hash for a provider. The engine makes the same edit after verifying a download.
 */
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
    // The engine will report the syntax error itself.
    return undefined;
  }
}
