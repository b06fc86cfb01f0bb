import { createHash, randomUUID } from 'node:crypto';
import {
  fitName,
  GROUP,
  isFinal,
  MAX_RUN_NAME_LENGTH,
  REQUESTED_AT_ANNOTATION,
  RUNS,
  STACK_LABEL,
  STACKS,
  timestamp,
  type Ref,
  type Resource,
  type Run,
} from '@terrapulse/api';
import { isStoreError, modify, withAnnotations, type Store } from '@terrapulse/platform';

/** Holds the key of the request that created a Run, or that last retried a Stack, so that a repeat can be recognized. */
const REQUEST_KEY_ANNOTATION = `${GROUP}/request-key`;
/** A name has room for only five digits of a hash, so another request's Run may have it already. */
const MAX_NAME_ATTEMPTS = 5;

/**
 * Sets `spec.cancel` on a Run, unless the Run has already ended. Returns the Run, or undefined if it does not exist.
 */
export function requestCancel(store: Store, ref: Ref): Promise<Run | undefined> {
  return modify(store, RUNS, ref, (run) =>
    isFinal(run.status?.phase) ? undefined : { ...run, spec: { ...run.spec, cancel: true } },
  );
}

/**
 * Creates a one-off Run, with a name that begins with its Stack's. The rest of the name comes from `requestKey`, so a
 * repeat with the same key returns the first Run. Without a key, the rest is random.
 */
export async function createOneOff(
  store: Store,
  namespace: string,
  spec: Run['spec'],
  requestKey?: string,
): Promise<Run> {
  const labels = { [STACK_LABEL]: fitName(spec.stack) };
  const marked = requestKey === undefined ? {} : { annotations: { [REQUEST_KEY_ANNOTATION]: requestKey } };
  for (let attempt = 1; ; attempt++) {
    const name = oneOffName(spec.stack, `${requestKey ?? randomUUID()} ${attempt}`);
    try {
      return await store.create(RUNS, { metadata: { namespace, name, labels, ...marked }, spec });
    } catch (error) {
      if (!isStoreError(error, 'AlreadyExists')) throw error;
      const existing = await store.get(RUNS, { namespace, name });
      if (existing && isWrittenFor(existing, requestKey)) return existing;
      if (attempt === MAX_NAME_ATTEMPTS) throw error;
    }
  }
}

function oneOffName(stack: string, seed: string): string {
  const suffix = `-run-${createHash('sha256').update(seed).digest('hex').slice(0, 5)}`;
  return fitName(stack, MAX_RUN_NAME_LENGTH - suffix.length) + suffix;
}

/** Asks a Stack to read its source again, and to retry a failed Run at once. A repeat with the same key does nothing. */
export async function requestRetry(store: Store, ref: Ref, requestKey?: string): Promise<void> {
  const marked: Record<string, string> = requestKey === undefined ? {} : { [REQUEST_KEY_ANNOTATION]: requestKey };
  await modify(store, STACKS, ref, (stack) =>
    isWrittenFor(stack, requestKey)
      ? undefined
      : withAnnotations(stack, { ...marked, [REQUESTED_AT_ANNOTATION]: timestamp(Date.now()) }),
  );
}

/** Whether the request with this key created the Run, or is the latest with a key to have retried the Stack. */
export function isWrittenFor({ metadata }: Resource, requestKey: string | undefined): boolean {
  return requestKey !== undefined && metadata.annotations?.[REQUEST_KEY_ANNOTATION] === requestKey;
}
