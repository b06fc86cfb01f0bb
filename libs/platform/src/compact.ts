import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { isCleanedUp, RUNS, type Resource, type Run, type RunStatus } from '@terrapulse/api';

const PACKED = Symbol('packed status');
type PackedRun = Run & { [PACKED]: string };

/** A pass reads the statuses of its Stack's Runs many times, and several passes go on at once. */
const KEPT_UNPACKED = 256;
const unpacked = new Map<PackedRun, RunStatus>();
/** Small buffers, because zlib makes them afresh for each call. */
const ZLIB = { chunkSize: 2048, windowBits: 12, memLevel: 4 };

/**
 * The same object, in less memory if it is a Run that is over. Each Stack keeps ten of those, which are seldom read and
 * would be most of a control plane's heap. The status is kept deflated, and reads, copies and serialises as before.
 */
export function compact<T extends Resource>(object: T): T {
  if (PACKED in object || !isRun(object) || !isCleanedUp(object)) return object;
  const { status, ...rest } = object;
  const packed = deflateRawSync(JSON.stringify(status), ZLIB).toString('latin1');
  return Object.defineProperties(rest, { [PACKED]: { value: packed }, status: { get: unpack, enumerable: true } }) as T;
}

function isRun(object: Resource): object is Run {
  return object.kind === RUNS.kind && object.apiVersion === RUNS.apiVersion;
}

function unpack(this: PackedRun): RunStatus {
  const known = unpacked.get(this);
  if (known) return known;
  const status = JSON.parse(inflateRawSync(Buffer.from(this[PACKED], 'latin1'), ZLIB).toString()) as RunStatus;
  if (unpacked.size >= KEPT_UNPACKED) unpacked.clear();
  unpacked.set(this, status);
  return status;
}
