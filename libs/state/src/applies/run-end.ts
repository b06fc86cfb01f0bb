import {
  editsState,
  hasBegunApply,
  hasConverged,
  isPreview,
  readsState,
  stackOf,
  type Ref,
  type Run,
  type RunStatus,
} from '@terrapulse/api';
import { failure } from '@terrapulse/failures';
import { unlessNamespaceGone } from '@terrapulse/platform';
import { withEntry } from '../ledger/ledger';
import { stateLocationOf } from '../ledger/location';
import { requestAfterApply, requestAfterFailure } from '../ledger/repair-requests';
import { layoutOf } from '../managed/layout';
import { readLock, releaseLock } from '../managed/lock';
import { entryOfRun } from '../record/entry';
import type { States } from '../states';
import { writerOf } from './applies';
import { finishClosing } from './closing';
import { afterApply, afterEdit, afterPartial, afterSuccess, hasWritten, strand, whatRemains } from './transitions';

/**
 * Records how a Run ended in the Stack's ledger, the Secret that tracks the Stack's applies. Also updates which Stack
 * is recorded as the state's owner, and releases the Run's lock on the state if the runner is known to have stopped.
 * This function is safe to repeat.
 */
export async function recordRunEnd(states: States, run: Run): Promise<void> {
  const { status, metadata } = run;
  // A preview plans code that is not the Stack's, so nothing about it may be recorded for the Stack. A Run that
  // only reads the state has nothing to record.
  if (status?.epoch === undefined || isPreview(run) || readsState(status.options)) return;
  const change = states.ledgers.change(stackOf(run), (ledger) => {
    const { apply } = ledger;
    if (apply?.runUid === metadata.uid) {
      if (apply.stage !== 'open') return undefined;
      const entry = { ...entryOfRun(run), versionBefore: apply.record?.versionBefore };
      const recorded = hasBegunApply(status) ? withEntry(ledger, entry) : ledger;
      if (editsState(status.options)) return requestAfterApply(afterEdit(stackOf(run), recorded, apply, status));
      return requestAfterApply(afterPartial(afterApply(stackOf(run), recorded, apply, status), run));
    }
    if (status.plan?.changes.forget && !hasBegunApply(status) && ledger.epoch === status.epoch)
      return { ...ledger, unappliedForget: metadata.name };
    const confirmed = hasConverged(status) && !status.plan && !apply && ledger.epoch === status.epoch;
    return confirmed ? afterSuccess(ledger, stateLocationOf(status), status) : requestAfterFailure(ledger, status);
  });
  await unlessNamespaceGone(
    change.then(async (ledger) => {
      if (ledger.apply?.runUid === metadata.uid) return finishClosing(states, stackOf(run), ledger);
      // The ledger does not list this Run as applying. For example, the ledger was deleted during the apply, or the
      // apply has already been cleaned up. Release the state's lock if the Run still has it.
      const layout = layoutOf(writerOf(run).state);
      const holder = status.plan && !status.job?.keepsLock ? await readLock(states.store, layout) : undefined;
      if (holder?.id === metadata.uid) await releaseLock(states.store, layout, holder.id);
    }),
  );
  // The state's owner is updated last, so that a failure of this write cannot leave the state locked.
  await unlessNamespaceGone(updateClaim(states, run, status));
}

async function updateClaim({ owners }: States, run: Run, status: RunStatus): Promise<void> {
  const [stack, home] = [stackOf(run), stateLocationOf(status)];
  if (!home) return;
  if (status.failure?.reason === 'StateOwned') return owners.noteWanted(stack, home);
  if (status.destroy && status.phase === 'Succeeded' && whatRemains(status) === undefined)
    return owners.release(stack, home);
  const confirmed = hasConverged(status) && !status.options?.planOnly;
  if (home.lineage !== undefined && (confirmed || hasWritten(status)))
    await owners.claim(stack, home, hasWritten(status) ? status.engine : undefined);
}

/**
 * Handles an apply whose Run was deleted while it was applying, for example by a restore from a backup. The apply is
 * marked as `stranded` in the ledger, which means that it keeps the state's lock because its runner may still be
 * running.
 */
export async function strandApply(states: States, stack: Ref, runUid: string): Promise<void> {
  await states.ledgers.change(stack, (ledger) => {
    const { apply } = ledger;
    if (apply?.runUid !== runUid || apply.stage !== 'open') return undefined;
    const cause = failure('ApplyOutcomeUnknown', {
      message: `Run ${apply.run} was removed while it was applying ${apply.planId}, and how that ended was not seen.`,
      evidence: [`Its runner was ${apply.runner.name}.`],
    });
    const recorded = apply.record
      ? withEntry(ledger, { ...apply.record, outcome: 'Unknown', reason: cause.reason })
      : ledger;
    return strand(stack, { ...recorded, home: ledger.home ?? apply.home }, apply, cause);
  });
}
