import {
  DEFAULT_POLICY,
  findCondition,
  fitName,
  isFinal,
  keyOf,
  maskedJsonOf,
  RUNS,
  STACK_LABEL,
  STACKS,
  type Ref,
  type Resource,
  type ResourceType,
  type Run,
} from '@terrapulse/api';
import { shownOutputs } from '@terrapulse/platform';
import type { Board } from './board';
import type { Host } from './host';
import { ProblemError } from './problem';
import { describeSource, runRow, stackRow } from './rows';
import type { OutputRow, StackView } from './views';

export async function find<T extends Resource>({ store }: Host, type: ResourceType<T>, ref: Ref): Promise<T> {
  const found = await store.get(type, ref);
  if (found) return found;
  throw new ProblemError('missing', `There is no ${type.kind} ${ref.name} in namespace ${ref.namespace}.`);
}

/** `board` is unset if there is none, as for a user who may get a Stack and not list them. */
export async function runsOf({ store }: Host, board: Board | undefined, stack: Ref): Promise<Run[]> {
  const { namespace, name } = stack;
  return board?.covers(namespace)
    ? board.runs.group(keyOf(stack))
    : store.list(RUNS, { namespace, withLabel: `${STACK_LABEL}=${fitName(name)}` });
}

export async function stackView(host: Host, board: Board | undefined, ref: Ref): Promise<StackView> {
  const { namespace } = ref;
  const [stack, runs, mayRun] = await Promise.all([
    find(host, STACKS, ref),
    runsOf(host, board, ref),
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
