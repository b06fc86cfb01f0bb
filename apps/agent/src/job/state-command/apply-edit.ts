import { explainFailure, isLockError, summariseState, type Captured } from '@terrapulse/engine';
import { FailureError } from '@terrapulse/failures';
import { Slot } from '@terrapulse/protocol';
import { applyWhenUnlocked } from '../apply/lock-wait';
import type { JobContext } from '../job-context';
import { prepare, resume } from '../prepare/prepare';
import { plainCopy, pushAfter } from '../repair/backend-state';
import { explainStateCommand } from '../repair/requests';
import { recallSecretsOfPlan } from '../secrets/learn-secrets';
import { noteStored, pullState } from '../state/read-state';
import { loadEdit, type SavedEdit } from './saved-edit';

/**
 * Writes an approved edit of the state, in one write. A kill therefore leaves either the old state or the new one, and
 * the runner never has the only copy of anything. `hasPlanned` is true if this agent made the edit and has its files.
 */
export async function applyEdit(context: JobContext, hasPlanned: boolean): Promise<void> {
  const { assign, workspace } = context;
  if (assign.origin?.approver) context.log(`Approved by ${assign.origin.approver}.`);
  const { managed } = hasPlanned ? await resume(context) : await prepare(context, true);
  await recallSecretsOfPlan(context);
  const edit = await loadEdit(workspace);
  await (managed ? writeManaged : writeToBackend)(context, edit);
  context.log('Wrote the edited state.');
}

/** The control plane has locked the state, and has checked that it is the one that was edited. */
async function writeManaged(context: JobContext, edit: SavedEdit): Promise<void> {
  await begin(context, edit);
  await context.deliver(Slot.STATE, edit.after, 1);
  noteStored(context, edit.after);
}

async function writeToBackend(context: JobContext, edit: SavedEdit): Promise<void> {
  const plain = await plainCopy(context, edit.after);
  const stored = await requireUnchanged(context, edit);
  await begin(context, edit);
  // The engine compares the serials under the lock, so it also refuses if the lock's last holder wrote the state.
  const push = (): Promise<Captured> => pushAfter(context, plain, stored);
  const result = await applyWhenUnlocked(context, push, () => Promise.resolve());
  if (result.code !== 0) throw explainPush(context, result);
  // The new serial is only for the record, and the next plan reads it anyway.
  await pullState(context, 'apply').catch(() => undefined);
}

async function begin(context: JobContext, { before }: SavedEdit): Promise<void> {
  if (before) await context.upload(Slot.STATE_BEFORE_EDIT, before);
  context.enter('apply');
}

async function requireUnchanged(context: JobContext, { base }: SavedEdit): Promise<Buffer | undefined> {
  const stored = await pullState(context, 'init');
  const { lineage, serial } = summariseState(stored);
  if (lineage === base.lineage && serial === base.serial) return stored;
  throw stale();
}

function explainPush(context: JobContext, result: Captured): FailureError {
  if (/cannot (import|overwrite existing) state/.test(result.output)) return stale();
  if (result.signal ?? result.errors.some(isLockError)) return explainFailure('apply', result, context.progress);
  return new FailureError('ApplyFailed', { ...explainStateCommand(context, result).uncut, stage: 'apply' });
}

function stale(): FailureError {
  return new FailureError('PlanStale', { message: 'The state has changed since the edit was shown.' });
}
