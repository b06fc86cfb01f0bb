import { editsState, stackOf, type ResourceInDoubt, type RunStatus } from '@terrapulse/api';
import { failure, type Failure } from '@terrapulse/failures';
import { commandFor, nameSome } from '@terrapulse/text';
import { atCurrentStage, fail, type Decision } from './decision';
import type { Applying, RunContext } from './state';

const MAX_IN_STATUS = 200;

/**
 * Fails a Run whose apply stopped without saving its state. `end.proven` is true if the runner's processes are known to
 * have ended. Otherwise the engine may still be running, so the Run keeps the lock. An edit of the state changes no
 * resource and is written in one piece, so it leaves nothing to recover.
 */
export function outcomeUnknown(
  status: RunStatus,
  end: { failure: Failure; proven: boolean },
  { doubts, report }: Applying,
  { run, now }: RunContext,
): Decision {
  if (editsState(status.options)) {
    const job = status.job && { ...status.job, keepsLock: !end.proven || undefined };
    return fail({ ...status, job }, atCurrentStage(status, end.failure), now);
  }
  const line = (label: string, found: ResourceInDoubt[]): string[] => {
    const names = found.map(({ address, action }) => `${address} (${action})`);
    return names.length > 0 ? [`${label}: ${nameSome(names, names.length, 20)}`] : [];
  };
  const cause = failure('ApplyOutcomeUnknown', {
    message: `${end.failure.message} The apply had not saved all that it did, so resources may exist that the state does not record.`,
    hint: status.destroy
      ? 'A new destroy plan follows, and waits for a person. Read it, and approve it.'
      : `Run ${commandFor('recover', stackOf(run))}, which plans the import of what the apply made. Any other plan waits for a person, because it may create those again.`,
    evidence: [
      `${end.failure.reason}: ${end.failure.message}`,
      ...line(
        'Done, but perhaps not in state',
        doubts.filter(({ finished }) => finished),
      ),
      ...line(
        'Begun, and not seen to succeed',
        doubts.filter(({ finished }) => !finished),
      ),
      ...(report?.outcome ? [] : ['The runner made no last report, so it may have begun more of the plan than this.']),
      // The agent's evidence has a line "Applied: ..." that lists the finished resources. That line is left out,
      // because it would suggest that the state records those resources, which may not be true.
      ...end.failure.evidence.filter((line) => !line.startsWith('Applied: ')),
    ],
  });
  const job = status.job && {
    ...status.job,
    keepsLock: !end.proven || undefined,
    unreported: !report?.outcome || undefined,
  };
  return fail({ ...status, job, inDoubt: doubts.slice(0, MAX_IN_STATUS) }, cause, now);
}
