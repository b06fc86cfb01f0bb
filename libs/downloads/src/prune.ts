// Keeps a cache on disk within a size limit. An entry of the cache is a file or a folder. The entry's modification time
// says when it was last used, so processes that share the cache need no other coordination.
import { randomUUID } from 'node:crypto';
import { lstat, readdir, rename, rm, statfs, utimes } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { MIB } from '@terrapulse/text';

/** The disk space to keep free for files that are being written. On a small volume, a fifth of the volume is kept free. */
const SPARE_BYTES = 1024 * MIB;

export interface PruneLimits {
  /** A folder on the cache's volume. */
  dir: string;
  maxBytes: number;
  /** The size of an entry that is about to be added, and needs room. */
  incomingBytes?: number;
  /** An entry that was used within this time is kept, even if the cache is then over its limit. */
  keepMs: number;
}

/** Records that an entry is in use. Errors are ignored, because the cache may be read-only. */
export async function markUsed(entry: string): Promise<void> {
  const now = new Date();
  await utimes(entry, now, now).catch(() => undefined);
}

/**
 * Removes the least recently used entries until the rest fit both the size limit and the volume. Resolves to the total
 * size of the rest.
 */
export async function pruneLeastUsed(entries: string[], limits: PruneLimits): Promise<number> {
  const { dir, maxBytes, incomingBytes = 0, keepMs } = limits;
  const measured = await Promise.all(
    entries.map(async (path) => ({ path, usedAt: await usedAtOf(path), bytes: await sizeOf(path) })),
  );
  let total = measured.reduce((sum, { bytes }) => sum + bytes, 0);
  const allowed = Math.min(maxBytes, total + (await usableBytesIn(dir))) - incomingBytes;
  for (const { path, bytes } of measured.sort((a, b) => a.usedAt - b.usedAt)) {
    if (total <= allowed) break;
    // Read the time again, because another process may have begun to use the entry meanwhile.
    if (Date.now() - (await usedAtOf(path)) >= keepMs && (await removeEntry(path))) total -= bytes;
  }
  return total;
}

/** Returns a volume's free space beyond `SPARE_BYTES`, which may be negative. A missing folder has no limit. */
async function usableBytesIn(dir: string): Promise<number> {
  const volume = await statfs(dir).catch(() => undefined);
  if (!volume) return Infinity;
  const { bavail, blocks, bsize } = volume;
  return bavail * bsize - Math.min(SPARE_BYTES, (blocks * bsize) / 5);
}

/** Removes an entry, and resolves to whether it could. The entry is renamed first, so that no one sees half of it. */
export async function removeEntry(path: string): Promise<boolean> {
  const hidden = join(dirname(path), `.removed-${randomUUID()}`);
  try {
    await rename(path, hidden);
    await rm(hidden, { recursive: true, force: true });
    return true;
  } catch {
    return false;
  }
}

async function usedAtOf(path: string): Promise<number> {
  return Math.floor((await lstat(path).catch(() => undefined))?.mtimeMs ?? 0);
}

/** Returns the size of a file, or of all the files in a folder. What another process has just removed counts as 0. */
export async function sizeOf(path: string): Promise<number> {
  const stats = await lstat(path).catch(() => undefined);
  if (!stats?.isDirectory()) return stats?.size ?? 0;
  const names = await readdir(path).catch((): string[] => []);
  return (await Promise.all(names.map((name) => sizeOf(join(path, name))))).reduce((sum, bytes) => sum + bytes, 0);
}
