import {
  findCondition,
  keyOf,
  STACK_SET_LABEL,
  UNITS_OF_LABEL,
  type PullRequest,
  type Stack,
  type StackSet,
} from '@terrapulse/api';
import type { Cache, WorkQueue } from '@terrapulse/controller';

/** A set's own writes come back as changes, so changes to Stacks are collected for this long. */
const DELAY_MS = 250;

/** Subscribes to the caches, and queues a reconcile for every StackSet that a change affects. */
export function wakeSetsOnChanges(
  { sets, stacks, pullRequests }: { sets: Cache<StackSet>; stacks: Cache<Stack>; pullRequests: Cache<PullRequest> },
  queue: WorkQueue,
): void {
  const wakeAllIn = (namespace: string): void => {
    for (const { metadata } of sets.group(namespace)) queue.addWithin(keyOf(metadata), DELAY_MS);
  };
  sets.onChange(({ object, previous, deleted }) => {
    if (deleted || editsOf(object) !== editsOf(previous)) queue.add(keyOf(object.metadata));
  });
  stacks.onChange(({ object, previous, deleted }) => {
    const { namespace, labels } = object.metadata;
    const listsFor = labels?.[UNITS_OF_LABEL];
    if (listsFor !== undefined && (deleted || resultOf(object) !== resultOf(previous)))
      queue.add(keyOf({ namespace, name: listsFor }));
    if (!deleted && editsOf(object) === editsOf(previous)) return;
    // Any Stack may have the name or the folder that a set wants. The Stack's own set may have been deleted.
    wakeAllIn(namespace);
    const owner = labels?.[STACK_SET_LABEL];
    if (owner !== undefined) queue.addWithin(keyOf({ namespace, name: owner }), DELAY_MS);
  });
  pullRequests.onChange(({ object, previous, deleted }) => {
    const hasFinished = object.status?.phase === 'Finished' && previous?.status?.phase !== 'Finished';
    if (deleted || hasFinished) wakeAllIn(object.metadata.namespace);
  });
}

function editsOf(object: Stack | StackSet | undefined): string {
  const { generation, labels, annotations, deletionTimestamp } = object?.metadata ?? {};
  return JSON.stringify([generation, labels, annotations, deletionTimestamp]);
}

function resultOf(lister: Stack | undefined): string {
  const { status } = lister ?? {};
  return JSON.stringify([
    status?.observedGeneration,
    status?.lastHandledRequest,
    status?.lastHandledRefresh,
    status?.settled,
    status?.failure?.message,
    findCondition(status, 'Ready')?.status,
  ]);
}
