import { editsState, hasBegunApply, isFinal, type RunStatus } from '@terrapulse/api';
import type { Failure } from '@terrapulse/failures';

const WHOLE_OR_NOT =
  'The edit was written whole or not at all, and no resource was touched. `terrapulse state list` shows which.';
/** The reasons for which an edit stops before it writes. */
const REFUSALS: Failure['reason'][] = ['StateLocked', 'LimitExceeded', 'InitFailed'];

/** Corrects the advice in the failure of a command on the state. The usual advice counts on a new plan following. */
export function rewordForStateCommand(cause: Failure, status: RunStatus): Failure {
  if (!status.options?.stateCommand || !isFinal(status.phase)) return cause;
  if (cause.reason === 'PlanStale')
    return {
      ...cause,
      hint: 'Nothing was changed. Give the command again, to see what it does to the state as it is now.',
    };
  const mayBeWritten = editsState(status.options) && hasBegunApply(status) && !REFUSALS.includes(cause.reason);
  return mayBeWritten ? { ...cause, evidence: [...cause.evidence, WHOLE_OR_NOT] } : cause;
}
