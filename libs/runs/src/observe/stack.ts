import {
  DEFAULT_TIMEOUTS,
  DESTROY_FINALIZER,
  hasBegunApply,
  hasFinalizer,
  isFinal,
  isLastRun,
  isPreview,
  parseStackSpec,
  readsState,
  stackOf,
  STACKS,
  type Run,
  type Stack,
} from '@terrapulse/api';
import type { Admission, RunContext } from '../machine/state';
import { readPreviewAdmission, type PreviewSources } from './preview';

export type StackObservation = Pick<RunContext, 'stack' | 'spec' | 'timeouts' | 'admission'>;

/**
 * Reads a Run's Stack. The cache may be out of date, so the Stack is read from the store whenever the result could end
 * the Run or begin its apply.
 */
export async function observeStack(run: Run, sources: PreviewSources): Promise<StackObservation> {
  const { store, stacks } = sources;
  const cached = stacks.get(stackOf(run));
  const isCacheEnough =
    isPreview(run) ||
    hasBegunApply(run.status) ||
    (run.status?.phase !== 'Applying' && admissionOf(run, cached) !== undefined);
  const stack = isCacheEnough ? cached : await store.get(STACKS, stackOf(run));
  const parsed = stack && parseStackSpec(stack.spec);
  const spec = parsed?.valid ? parsed.value : undefined;
  const admission = isPreview(run) ? await readPreviewAdmission(run, spec, sources) : admissionOf(run, stack);
  return { stack, spec, timeouts: spec?.timeouts ?? DEFAULT_TIMEOUTS, admission };
}

/**
 * Returns what the Stack lets this Run do, or undefined if the Stack does not let it run. A Stack lets one Run work at
 * a time, by naming it in `status.lastRun`, and beside it one Run that only reads the state. The Run's state machine does
 * not know that rule, and uses only this function's result to decide whether the Run may work.
 */
function admissionOf(run: Run, stack: Stack | undefined): Admission | undefined {
  const lastRun = readsState(run.spec) ? stack?.status?.stateReader : stack?.status?.lastRun;
  if (!stack || !lastRun || !isLastRun(lastRun, run) || isFinal(lastRun.phase)) return undefined;
  // A Stack that is being deleted lets only its destroy Run work. If a user abandons the Stack (chooses to leave its
  // resources in place), even the destroy Run has to stop.
  const isWanted = lastRun.destroy
    ? stack.spec.deletionPolicy === 'Destroy' && hasFinalizer(stack, DESTROY_FINALIZER)
    : stack.metadata.deletionTimestamp === undefined;
  return isWanted ? lastRun : undefined;
}
