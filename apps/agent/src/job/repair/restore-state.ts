import { initialisedBackend, summariseState } from '@terrapulse/engine';
import { FailureError } from '@terrapulse/failures';
import { Slot } from '@terrapulse/protocol';
import { checkRestore, type PendingRestore, type StateLeft } from '@terrapulse/repairs';
import type { JobContext } from '../job-context';
import { plainCopy, pushAfter, readBackend } from './backend-state';
import { releaseLeftLock } from './left-lock';
import { answeringFailure, answerTo, explainStateCommand, fetchRepairs, sendResults } from './requests';

/**
 * Carries out the pending repairs of the module's own backend, before a plan. There are two kinds of repair. The first
 * releases a lock that was left behind. The second restores a state: when an apply cannot save its state to the
 * backend, Terrapulse keeps a copy, and the repair writes that copy to the backend. Throws `StateConflict` if such a
 * copy exists and has not been restored.
 */
export async function repairBackend(context: JobContext): Promise<void> {
  if (!context.assign.hasRepairs) return;
  const pending = await fetchRepairs(context);
  // Skip the restore if the Stack now uses another backend. The control plane then stops the plan with BackendChanged.
  const restore = pending.restore && (await isSamePlace(context, pending.restore)) ? pending.restore : undefined;
  let base = restore?.base;
  const noteBase = async (): Promise<void> => {
    if (!restore?.isOfLastApply || base?.left?.exclusive) return;
    const left = await readStateLeft(context, true);
    base = { ...base, left };
    await sendResults(context, { type: 'stateLeft', ...left });
  };
  try {
    await answeringFailure(context, restore?.requestId, async () => {
      if (pending.leftLock ?? pending.unlock) await releaseLeftLock(context, pending, noteBase);
      if (restore) await restoreState(context, { ...restore, base });
    });
  } catch (error) {
    if (!(error instanceof FailureError && restore?.optional)) throw error;
  }
}

export async function readStateLeft(context: JobContext, exclusive: boolean): Promise<StateLeft> {
  const { lineage, serial } = summariseState(await readBackend(context));
  return { lineage, serial, exclusive };
}

async function isSamePlace({ engine, assign }: JobContext, { place }: PendingRestore): Promise<boolean> {
  const { type, location } = await initialisedBackend(engine.moduleDir, engine.env);
  return place?.backend === type && place.location === location && place.workspace === (assign.workspace || 'default');
}

async function restoreState(context: JobContext, { version, base, requestId }: PendingRestore): Promise<void> {
  const refuse = async (refusal: string | undefined): Promise<never> => {
    await sendResults(context, { type: 'checked', version, refusal: refusal && context.mask(refusal) });
    throw new FailureError('StateConflict', { message: refusal ?? `Version ${version} has not been put back.` });
  };
  const copy = await readCopy(context);
  if (!copy) return refuse(`Version ${version} has been deleted.`);
  const stored = await readBackend(context);
  const verdict = checkRestore(copy, stored, base);
  if (verdict.result === 'refused') return refuse(verdict.why);
  if (verdict.result === 'safe') await (requestId === undefined ? refuse(undefined) : push(context, copy, stored));
  const { lineage, serial } = summariseState(verdict.result === 'safe' ? await readBackend(context) : stored);
  const message =
    verdict.result === 'safe'
      ? `Restored version ${version}. The backend now has it as serial ${serial}.`
      : `The backend already has all that version ${version} records, as serial ${serial}.`;
  context.log(message);
  const answer = answerTo(context, requestId, { succeeded: true, message });
  await sendResults(context, { type: 'restored', version, lineage, serial }, ...answer);
}

async function readCopy(context: JobContext): Promise<Buffer | undefined> {
  const copy = await context.download(Slot.RESCUED_STATE);
  return copy && plainCopy(context, copy);
}

async function push(context: JobContext, copy: Buffer, stored: Buffer | undefined): Promise<void> {
  const result = await pushAfter(context, copy, stored);
  if (result.code !== 0) throw explainStateCommand(context, result);
}
