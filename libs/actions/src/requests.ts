import { randomBytes } from 'node:crypto';
import {
  fitName,
  isFinal,
  MAX_RUN_NAME_LENGTH,
  REQUESTED_AT_ANNOTATION,
  RUNS,
  STACK_LABEL,
  STACKS,
  timestamp,
  type Ref,
  type Run,
} from '@terrapulse/api';
import { modify, withAnnotations, type Store } from '@terrapulse/platform';

/**
 * Sets `spec.cancel` on a Run, unless the Run has already ended. Returns the Run, or undefined if it does not exist.
 */
export function requestCancel(store: Store, ref: Ref): Promise<Run | undefined> {
  return modify(store, RUNS, ref, (run) =>
    isFinal(run.status?.phase) ? undefined : { ...run, spec: { ...run.spec, cancel: true } },
  );
}

/** Creates a one-off Run, with a random name that begins with its Stack's. */
export function createOneOff(store: Store, namespace: string, spec: Run['spec']): Promise<Run> {
  const suffix = `-run-${randomBytes(3).toString('hex').slice(0, 5)}`;
  const name = fitName(spec.stack, MAX_RUN_NAME_LENGTH - suffix.length) + suffix;
  return store.create(RUNS, { metadata: { namespace, name, labels: { [STACK_LABEL]: fitName(spec.stack) } }, spec });
}

/** Asks a Stack to read its source again, and to retry a failed Run at once. */
export async function requestRetry(store: Store, ref: Ref): Promise<void> {
  await modify(store, STACKS, ref, (stack) =>
    withAnnotations(stack, { [REQUESTED_AT_ANNOTATION]: timestamp(Date.now()) }),
  );
}
