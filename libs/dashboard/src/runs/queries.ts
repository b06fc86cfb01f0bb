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
  type Run,
} from '@terrapulse/api';
import { findRun, runsOf } from '../objects/lookup';
import { runnerOf, shownStatus } from '../objects/rows';
import type { Reader } from '../objects/reader';
import { heartbeatOf } from '../runners/queries';
import type { RunView } from '../views';
import { offersRecovery, recoveryView } from './recovery';
import { rerunOf } from './rerun';

export async function runView(reader: Reader, ref: Ref): Promise<RunView> {
  const run = await findRun(reader, ref);
  const { namespace, name, uid } = run.metadata;
  const runner = runnerOf(run);
  const [stack, heartbeats, siblings, mayChange, mayRun] = await Promise.all([
    reader.get(STACKS, stackOf(run)),
    runner && reader.heartbeats(),
    run.status?.phase === 'Superseded' && !isPreview(run) ? runsOf(reader, stackOf(run)) : [],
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
