import {
  DEFAULT_TIMEOUTS,
  isFinal,
  isPreview,
  keyOf,
  RUNS,
  stackOf,
  STACKS,
  waitsForPerson,
  webUrl,
  type Ref,
  type ResourceItem,
  type Run,
} from '@terrapulse/api';
import { planSections } from '@terrapulse/plan-groups';
import { findRun, readableFilesOf, runsOf } from '../objects/lookup';
import { runnerOf, shownStatus } from '../objects/rows';
import type { Reader } from '../objects/reader';
import { ProblemError } from '../problem';
import { heartbeatOf } from '../runners/queries';
import type { PlanView, RunView } from '../views';
import { offersRecovery, recoveryView } from './recovery';
import { rerunOf } from './rerun';

const MAX_LOG_BYTES = 2 * 1024 * 1024;

export async function runView(reader: Reader, ref: Ref): Promise<RunView> {
  const { caller } = reader;
  const run = await findRun(caller, ref);
  const { namespace, name, uid } = run.metadata;
  const runner = runnerOf(run);
  const [stack, heartbeats, siblings, mayChange, mayRun] = await Promise.all([
    caller.store.get(STACKS, stackOf(run)),
    runner && reader.heartbeats(),
    run.status?.phase === 'Superseded' && !isPreview(run) ? runsOf(caller, stackOf(run)) : [],
    reader.may({ verb: 'update', type: RUNS, namespace }),
    reader.may({ verb: 'create', type: RUNS, namespace }),
  ]);
  const latest = heartbeats?.find((found) => runner && keyOf(found.runner) === keyOf(runner));
  const later = admittedAfter(run, siblings);
  const review = waitsForPerson(run, stack) ? run.status?.plan?.review : undefined;
  return {
    namespace,
    name,
    uid,
    spec: run.spec,
    status: run.status && shownStatus(run.status),
    waitsForPerson: waitsForPerson(run, stack),
    isPreview: isPreview(run),
    review: review?.refusal === undefined ? undefined : { ...review, pullRequest: webUrl(review.pullRequest) },
    heartbeat: latest && heartbeatOf(latest),
    heartbeatTimeout: stack?.spec.timeouts?.heartbeat ?? DEFAULT_TIMEOUTS.heartbeat,
    successor: later[0],
    newest: later.length > 1 ? later.at(-1) : undefined,
    rerun: isFinal(run.status?.phase) ? rerunOf(run, stack) : undefined,
    recovery: run.status?.recovery && recoveryView(run.status.recovery),
    offersRecovery: offersRecovery(run, stack),
    mayChange,
    mayRun,
  };
}

/** Returns the names of the Runs that the Stack started after `run`, oldest first. */
function admittedAfter(run: Run, siblings: Run[]): string[] {
  const startOf = ({ status }: Run): string => status?.startedAt ?? '';
  return siblings
    .filter((other) => other.status?.target && startOf(other) > startOf(run))
    .sort((a, b) => startOf(a).localeCompare(startOf(b)))
    .map(({ metadata }) => metadata.name);
}

export async function planView({ caller }: Reader, ref: Ref): Promise<PlanView> {
  const run = await findRun(caller, ref);
  const id = run.status?.plan?.id;
  const text = id === undefined ? undefined : await readableFilesOf(caller).getPlan(run);
  if (id === undefined || text === undefined) throw new ProblemError('missing', `No plan of Run ${ref.name} is kept.`);
  return { id, sections: planSections(text) };
}

/**
 * Returns the progress of every resource in an apply. For a large apply, the Run's status lists only some of the
 * resources.
 */
export async function resourcesView({ caller }: Reader, ref: Ref): Promise<ResourceItem[]> {
  return readableFilesOf(caller).getResources(await findRun(caller, ref));
}

/**
 * Returns the part of a Run's log that starts at `offset`, up to about 2 MiB. `next` is the offset of the next part.
 */
export async function logPart(
  { caller }: Reader,
  ref: Ref,
  offset: number,
): Promise<{ bytes: Buffer<ArrayBuffer>; next: number }> {
  const pieces: Buffer[] = [];
  let [next, size] = [offset, 0];
  for await (const piece of readableFilesOf(caller).readLog(await findRun(caller, ref), offset)) {
    pieces.push(piece.bytes);
    next = piece.next;
    if ((size += piece.bytes.length) >= MAX_LOG_BYTES) break;
  }
  return { bytes: Buffer.concat(pieces), next };
}
