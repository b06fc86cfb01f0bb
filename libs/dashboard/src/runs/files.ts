import { RUNS, type Ref, type ResourceItem, type Run } from '@terrapulse/api';
import { planSections } from '@terrapulse/plan-groups';
import type { ReadableFiles } from '@terrapulse/storage';
import { MIB } from '@terrapulse/text';
import { filesIn, findRun, readableFilesOf } from '../objects/lookup';
import type { Reader } from '../objects/reader';
import type { SharedRead } from '../objects/shared-reads';
import { ProblemError } from '../problem';
import type { PlanView } from '../views';

const MAX_LOG_BYTES = 2 * MIB;
const FOLLOW_LOG_MS = 1000;
const FOLLOW_RESOURCES_MS = 2000;

interface LogPart {
  bytes: Buffer<ArrayBuffer>;
  /** The offset of the next part. */
  next: number;
}

export function planText(reader: Reader, run: Run): Promise<string | undefined> {
  return reader.shared(filesIn(run.metadata), {
    key: `plan ${idOf(run)} ${run.status?.plan?.id ?? ''}`,
    read: () => readableFilesOf(reader.caller).getPlan(run),
  });
}

export async function planView(reader: Reader, ref: Ref): Promise<PlanView> {
  const run = await findRun(reader, ref);
  const id = run.status?.plan?.id;
  const text = id === undefined ? undefined : await planText(reader, run);
  if (id === undefined || text === undefined) throw new ProblemError('missing', `No plan of Run ${ref.name} is kept.`);
  return { id, sections: planSections(text) };
}

/**
 * Returns the progress of every resource in an apply. For a large apply, the Run's status lists only some of the
 * resources.
 */
export async function resourcesView(reader: Reader, ref: Ref): Promise<ResourceItem[]> {
  const run = await findRun(reader, ref);
  const { resourceVersion } = run.metadata;
  return reader.shared(filesIn(ref), {
    ...(isWorking(run)
      ? followed(run, 'resources', FOLLOW_RESOURCES_MS)
      : { key: `resources ${idOf(run)} ${resourceVersion}` }),
    read: () => readableFilesOf(reader.caller).getResources(run),
  });
}

/**
 * Returns the part of a Run's log that starts at `offset`, up to 2 MiB. While the log grows, every page is served
 * only up to the size that was last read. That brings all pages to the same offset, so they share the next part too.
 */
export async function logPart(reader: Reader, ref: Ref, offset: number): Promise<LogPart> {
  const run = await findRun(reader, ref);
  const { resourceVersion } = run.metadata;
  const files = readableFilesOf(reader.caller);
  const end = isWorking(run)
    ? await reader.shared(filesIn(ref), { ...followed(run, 'log', FOLLOW_LOG_MS), read: () => files.log(run).size() })
    : Infinity;
  return reader.shared(filesIn(ref), {
    key: `log ${idOf(run)} ${offset} ${end === Infinity ? `version ${resourceVersion}` : end}`,
    read: () => readLog(files, run, { offset, end }),
  });
}

async function readLog(
  files: ReadableFiles,
  run: Run,
  { offset, end }: { offset: number; end: number },
): Promise<LogPart> {
  const pieces: Buffer[] = [];
  let [next, size] = [offset, 0];
  if (offset < end)
    for await (const piece of files.readLog(run, offset)) {
      // The note that stands for a dropped part of the log has a length of its own, and cannot be cut.
      const isText = piece.bytes.length === piece.next - next;
      const bytes = isText ? piece.bytes.subarray(0, Math.min(end - next, MAX_LOG_BYTES - size)) : piece.bytes;
      if (size + bytes.length > MAX_LOG_BYTES) break;
      pieces.push(bytes);
      next = isText ? next + bytes.length : piece.next;
      if ((size += bytes.length) >= MAX_LOG_BYTES || next >= end) break;
    }
  return { bytes: Buffer.concat(pieces), next };
}

/** The uid alone is not enough for a key, because an archived Run's uid is whatever its catalogue says. */
const idOf = ({ metadata }: Run): string => `${metadata.name} ${metadata.uid}`;

/** In the other phases no engine is running, so the Run's files change only together with the Run. */
function isWorking({ status }: Run): boolean {
  return status?.phase === 'Starting' || status?.phase === 'Planning' || status?.phase === 'Applying';
}

/** A Run's files are followed and not watched, because the roles that may read them may not watch ConfigMaps. */
function followed({ metadata }: Run, file: string, everyMs: number): Pick<SharedRead<unknown>, 'key' | 'follow'> {
  const { namespace, name, uid } = metadata;
  const key = `${file}/${uid}`;
  return { key, follow: { everyMs, change: { topics: [key], about: { type: RUNS, namespace, name } } } };
}
