import { statfsSync } from 'node:fs';
import type { DataDir } from './data-dir';

/** With less than this, SQLite may be unable to store even a status. */
const LEAST_FREE_BYTES = 256 * 1024;

/**
 * A warning for people, if the data directory's disk is full. The control plane cannot put that in a status, so
 * whatever shows one has to look for itself.
 */
export function fullDiskWarning({ root }: DataDir): string | undefined {
  try {
    const { bavail, bsize, blocks } = statfsSync(root);
    // Some network and virtual file systems report no size at all.
    if (blocks === 0 || bavail * bsize >= LEAST_FREE_BYTES) return undefined;
  } catch {
    // A folder that has gone gives its own error to whatever reads it.
    return undefined;
  }
  return `The disk of ${root} is full, so Terrapulse cannot store what happens, and what it shows may be out of date. Free some space, and it goes on by itself.`;
}
