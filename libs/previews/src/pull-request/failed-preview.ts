import { timestamp, type StackPreview } from '@terrapulse/api';
import type { Failure, FailureReason } from '@terrapulse/failures';
import { clipMiddle } from '@terrapulse/text';
import { waitingAgain } from './round';

/** Failures that say nothing about the pull request, and that another attempt may well not meet. */
const TRANSIENT: FailureReason[] = [
  'PlanStale',
  'RunnerLost',
  'HeartbeatLost',
  'ProtocolMismatch',
  'SourceUnreachable',
  'StoreFailed',
  'StorageUnavailable',
];
const RETRY_DELAYS_MS = [1000, 5000, 30_000];

/** Returns the preview after a failure: waiting for another attempt, or failed for good. Pure. */
export function afterFailure(preview: StackPreview, cause: Failure, now: number): StackPreview {
  const { retries = 0, run, generation, upstream, unknownOutputs } = preview;
  const delayMs = TRANSIENT.includes(cause.reason) ? RETRY_DELAYS_MS[retries] : undefined;
  const again = waitingAgain(preview);
  if (delayMs !== undefined)
    return {
      ...again,
      retries: retries + 1,
      retryAt: timestamp(now + delayMs),
      message: `Trying again after ${cause.reason}.`,
    };
  // A PullRequest may list a thousand Stacks, and all of them have to fit in one object.
  const failure = {
    ...cause,
    message: clipMiddle(cause.message, 500),
    hint: clipMiddle(cause.hint, 300),
    evidence: [],
  };
  return { ...again, state: 'Failed', run, generation, upstream, unknownOutputs, failure };
}
