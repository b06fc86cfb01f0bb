import { promisify } from 'node:util';
import { gunzip, gunzipSync, gzip, gzipSync } from 'node:zlib';

/** Below these sizes, the work takes less time than the trip to a worker thread. */
const INLINE_BYTES = { plain: 16 * 1024, packed: 2 * 1024 };
/** A megabyte of gzip can hold a gigabyte, and no stored object may exhaust the control plane's memory. */
const BOUND = { maxOutputLength: 384 * 1024 * 1024 };

export async function compress(content: Buffer): Promise<Buffer> {
  return content.length < INLINE_BYTES.plain ? gzipSync(content) : promisify(gzip)(content);
}

export async function decompress(content: Buffer): Promise<Buffer> {
  return content.length < INLINE_BYTES.packed ? gunzipSync(content, BOUND) : promisify(gunzip)(content, BOUND);
}
