import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { isCleanedUp, RUNS, runStatus, type Resource, type Run, type RunStatus } from '@terrapulse/api';

type Fields = Record<string, unknown>;

const PACKED = Symbol('packed fields');
type PackedStatus = Fields & { [PACKED]: string };

/** What each pass over a Stack reads of all its Runs. Reading any other field costs an inflate. */
const PLAIN: string[] = ['phase', 'trigger', 'finishedAt'] satisfies (keyof RunStatus)[];
/** One getter for each field, shared by all Runs, so that V8 gives them all the same few shapes. */
const GETTERS = new Map(
  Object.keys(runStatus.shape)
    .filter((field) => !PLAIN.includes(field))
    .map((field) => [field, getterOf(field)]),
);
/** A pass reads several fields of a status, and several passes go on at once. */
const KEPT_UNPACKED = 32;
const unpacked = new Map<PackedStatus, Fields>();
/** Small buffers, because zlib makes them afresh for each call. */
const ZLIB = { chunkSize: 4096, windowBits: 12, memLevel: 4 };

/**
 * The same object, in less memory if it is a Run that is over. Each Stack keeps ten of those, which are seldom read and
 * would be most of a control plane's heap. The status is kept deflated, and reads, copies and serialises as before.
 */
export function compact<T extends Resource>(object: T): T {
  if (!isRun(object) || !object.status || PACKED in object.status || !isCleanedUp(object)) return object;
  const packed = deflateRawSync(JSON.stringify(object.status), ZLIB).toString('latin1');
  const status = Object.defineProperty({}, PACKED, { value: packed });
  for (const [field, value] of Object.entries(object.status))
    Object.defineProperty(status, field, GETTERS.get(field) ?? { value, enumerable: true });
  return { ...object, status };
}

function isRun(object: Resource): object is Run {
  return object.kind === RUNS.kind && object.apiVersion === RUNS.apiVersion;
}

function getterOf(field: string): PropertyDescriptor {
  return {
    enumerable: true,
    get(this: PackedStatus): unknown {
      return unpack(this)[field];
    },
  };
}

function unpack(status: PackedStatus): Fields {
  const known = unpacked.get(status);
  if (known) return known;
  const fields = JSON.parse(inflateRawSync(Buffer.from(status[PACKED], 'latin1'), ZLIB).toString()) as Fields;
  if (unpacked.size >= KEPT_UNPACKED) unpacked.clear();
  unpacked.set(status, fields);
  return fields;
}
