import {
  DEFAULT_POLICY,
  DEFAULT_TIMEOUTS,
  findCondition,
  fitName,
  isFinal,
  keyOf,
  maskedJsonOf,
  RUNS,
  STACK_LABEL,
  stackOf,
  STACKS,
  waitsForPerson,
  type Ref,
  type Resource,
  type ResourceType,
  type Run,
} from '@terrapulse/api';
import { RunFiles, shownOutputs, type RunnerBeat } from '@terrapulse/platform';
import type { Board } from './board';
import type { Host } from './host';
import { planSections } from './plan-sections';
import { ProblemError } from './problem';
import { describeSource, poolRow, runRow, shownStatus, stackRow } from './rows';
import type { Heartbeat, OutputRow, PlanView, RunnersView, RunView, StackView } from './views';

const MAX_QUEUE_ROWS = 200;
const MAX_LOG_BYTES = 2 * 1024 * 1024;

export async function find<T extends Resource>({ store }: Host, type: ResourceType<T>, ref: Ref): Promise<T> {
  const found = await store.get(type, ref);
  if (found) return found;
  throw new ProblemError('missing', `There is no ${type.kind} ${ref.name} in namespace ${ref.namespace}.`);
}

/** `board` is unset if there is none, as for a user who may get a Stack and not list them. */
export async function stackView(host: Host, board: Board | undefined, ref: Ref): Promise<StackView> {
  const { namespace } = ref;
  const [stack, runs, mayRun] = await Promise.all([
    find(host, STACKS, ref),
    board?.covers(namespace)
      ? board.runs.group(keyOf(ref))
      : host.store.list(RUNS, { namespace, withLabel: `${STACK_LABEL}=${fitName(ref.name)}` }),
    host.mayOnRuns('create', namespace),
  ]);
  const { spec, status } = stack;
  const { failure, settled, lastRun, engine, pendingPlan } = status ?? {};
  const { action, interval } = { ...DEFAULT_POLICY.drift, ...spec.drift };
  return {
    row: stackRow(stack),
    failure,
    source: describeSource(stack),
    path: spec.path,
    revision: settled?.revision ?? lastRun?.revision,
    appliedRevision: status?.lastAppliedRevision,
    engine: engine && `${engine.name} ${engine.version}`,
    approval: spec.approval?.mode ?? DEFAULT_POLICY.approval.mode,
    drift: { action, interval, checkedAt: settled?.checkedAt, found: findCondition(status, 'Drifted')?.message },
    pendingRun: pendingPlan && lastRun?.name,
    outputsStamp: `${lastRun?.name ?? ''} ${String(isFinal(lastRun?.phase))} ${JSON.stringify(status?.dependencies ?? {})}`,
    runs: runs.map(runRow).sort((a, b) => b.startedAt.localeCompare(a.startedAt)),
    mayRun,
  };
}

/** No sensitive output leaves this process, and no secret input that another repeats. */
export async function outputsView({ store }: Host, stack: Ref): Promise<OutputRow[]> {
  return (await shownOutputs(store, stack)).map((output) => ({ name: output.name, json: maskedJsonOf(output) }));
}

export async function runView(host: Host, ref: Ref): Promise<RunView> {
  const run = await find(host, RUNS, ref);
  const { namespace, name, uid } = run.metadata;
  const runner = runnerOf(run);
  const [stack, beats, mayChange, mayRun] = await Promise.all([
    host.store.get(STACKS, stackOf(run)),
    runner && host.heartbeats([runner]),
    host.mayOnRuns('update', namespace),
    host.mayOnRuns('create', namespace),
  ]);
  const beat = beats?.find((found) => runner && keyOf(found.runner) === keyOf(runner));
  return {
    namespace,
    name,
    uid,
    spec: run.spec,
    status: run.status && shownStatus(run.status),
    waitsForPerson: waitsForPerson(run, stack),
    heartbeat: beat && heartbeatOf(beat),
    heartbeatTimeout: stack?.spec.timeouts?.heartbeat ?? DEFAULT_TIMEOUTS.heartbeat,
    mayChange,
    mayRun,
  };
}

export async function planView(host: Host, ref: Ref): Promise<PlanView> {
  const run = await find(host, RUNS, ref);
  const id = run.status?.plan?.id;
  const text = id === undefined ? undefined : await new RunFiles(host.store).getReadablePlan(run);
  if (id === undefined || text === undefined) throw new ProblemError('missing', `No plan of Run ${ref.name} is kept.`);
  return { id, sections: planSections(text) };
}

/** The next part of a log, and the offset of the part after it. */
export async function logPart(host: Host, ref: Ref, offset: number): Promise<{ bytes: Buffer; next: number }> {
  const pieces: Buffer[] = [];
  let [next, size] = [offset, 0];
  for await (const piece of new RunFiles(host.store).log(await find(host, RUNS, ref)).read(offset)) {
    pieces.push(piece.bytes);
    next = piece.next;
    if ((size += piece.bytes.length) >= MAX_LOG_BYTES) break;
  }
  return { bytes: Buffer.concat(pieces), next };
}

export async function runnersView(host: Host, board: Board): Promise<RunnersView> {
  const active = board.runs
    .all()
    .filter(({ status }) => !isFinal(status?.phase) && status?.phase !== 'AwaitingApproval');
  const busy = active.flatMap((run) => {
    const runner = runnerOf(run);
    return runner ? { ...runner, run: runRow(run) } : [];
  });
  const beats = await host.heartbeats(busy);
  const byKey = new Map(
    beats?.filter(({ runner }) => board.covers(runner.namespace)).map((beat) => [keyOf(beat.runner), beat]),
  );
  const working = busy.map((row) => {
    const beat = byKey.get(keyOf(row));
    byKey.delete(keyOf(row));
    return { ...row, heartbeat: beat && heartbeatOf(beat) };
  });
  const free = [...byKey.values()].map((beat) => ({ ...beat.runner, heartbeat: heartbeatOf(beat) }));
  const queue = active.filter((run) => !runnerOf(run)).map(runRow);
  return {
    pools: board.pools.all().map(poolRow),
    runners: [...working, ...free],
    hasHeartbeats: beats !== undefined,
    queue: queue.sort((a, b) => a.startedAt.localeCompare(b.startedAt)).slice(0, MAX_QUEUE_ROWS),
    queued: queue.length,
    trouble: board.trouble,
  };
}

function runnerOf({ metadata: { namespace }, status }: Run): Ref | undefined {
  return status?.runner && !isFinal(status.phase) ? { namespace, name: status.runner.name } : undefined;
}

function heartbeatOf({ connected, silentMs, memoryBytes }: RunnerBeat): Heartbeat {
  return { connected, silentMs, memoryBytes };
}
