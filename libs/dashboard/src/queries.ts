import {
  fitName,
  keyOf,
  RUNS,
  STACK_LABEL,
  type Ref,
  type Resource,
  type ResourceType,
  type Run,
} from '@terrapulse/api';
import type { Board } from './board';
import type { Host } from './host';
import { ProblemError } from './problem';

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
