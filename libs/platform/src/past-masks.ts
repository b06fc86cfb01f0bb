import type { BlobRef, Blobs } from './blobs';
import { isStoreError } from './store';

/** With the 3 MiB that a job may have of its own, they still fit in one gRPC message. */
const MAX_BYTES = 256 * 1024;
const MAX_REPLACED = 256;

/**
 * A secret that has been replaced is still in the state, and the next plan shows it as the old value. So each job's
 * masks are kept at `ref`, newest first, and are added to those of later jobs.
 */
export async function withPastMasks(blobs: Blobs, ref: BlobRef, masks: string[]): Promise<string[]> {
  const stored = (await blobs.get(ref))?.toString() ?? '[]';
  const all = [...new Set([...masks, ...stringsInList(stored)])].slice(0, masks.length + MAX_REPLACED);
  const kept = JSON.stringify(thatFit(all));
  try {
    if (kept !== stored) await blobs.put(ref, Buffer.from(kept));
  } catch (error) {
    // The job itself may need no room, and must go on.
    if (!isStoreError(error, 'Full', 'NamespaceGone')) throw error;
  }
  return all;
}

function stringsInList(json: string): string[] {
  try {
    return thatFit((JSON.parse(json) as unknown[]).filter((item) => typeof item === 'string'));
  } catch {
    // Someone has edited it, and it is written anew.
    return [];
  }
}

function thatFit(masks: string[]): string[] {
  let room = MAX_BYTES;
  return masks.filter((mask) => {
    const bytes = Buffer.byteLength(mask);
    if (bytes > room) return false;
    room -= bytes;
    return true;
  });
}
