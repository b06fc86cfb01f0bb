import { coversWholeStack, hasBegunApply, type Basis, type Ref, type Run, type RunStatus } from '@terrapulse/api';
import { MANAGED_BACKEND, type Failure } from '@terrapulse/failures';
import { clip, commandFor, nameSome } from '@terrapulse/text';
import { withReplan, type ApplyEntry, type Ledger, type StateLocation } from '../ledger/ledger';
import { stateLocationOf } from '../ledger/location';
import { versionAt } from '../ledger/unwritten';

// Pure functions that return a Stack's ledger as it should be after a Run ends. Their callers store the result.
//
// The ledger is the stored record of the Stack's current apply and of its state. These of its fields recur below:
//
// - `hold`: a reason why the next plan needs a person's approval.
// - `doubt`: true if resources may exist that the state does not list.
// - `basis`: which module and variable sources the last applied plan was made from.

/**
 * The length limit for the stored message about a state that could not be written. The Stack's failure shows that
 * message followed by the error of any later Run, so the limit leaves room for that error.
 */
const MAX_CONFLICT_MESSAGE = 1000;

/**
 * Returns the ledger after the Run that was applying has ended. The apply moves to stage `closing`, in which its lock
 * is released. If its runner may still be running, the apply moves to `stranded` instead, and keeps the lock.
 */
export function afterApply(stack: Ref, before: Ledger, entry: ApplyEntry, status: RunStatus): Ledger {
  const apply: ApplyEntry = { ...entry, stage: 'closing', lockClaim: status.job?.lockClaim };
  if (!hasBegunApply(status)) return { ...before, apply };
  const home = stateLocationOf(status) ?? apply.home;
  const close = (ledger: Ledger, mayHoldLock = false): Ledger =>
    mayHoldLock || status.job?.lockNotReleased ? closeAbruptly(ledger, apply) : { ...ledger, apply };
  if (status.phase === 'Succeeded') return close(afterSuccess(before, home, status));
  // If Terrapulse stores the state, the Run's status has a digest of the stored state. Without that digest, the Run
  // stored no state, and the lineage in its status may come from a state file in the Stack's source. In that case keep
  // the ledger's lineage. `finishClosing` later reads what is really stored.
  const unstored = home.backend === MANAGED_BACKEND && status.state?.digest === undefined;
  const verified = unstored ? { ...home, lineage: before.home?.lineage, serial: before.home?.serial } : home;
  // A plan can need approval because its module or variable sources differ from the ledger's `basis`. This apply did
  // not complete, so if its plan needed approval (`plan.hold`), keep the old basis. The next plan then shows the same
  // difference, and needs approval too.
  const written = hasWritten(status) && {
    engine: status.engine,
    basis: status.plan?.hold === undefined ? basisAfter(before, status) : before.basis,
  };
  // `leftLock` identifies a lock that an earlier apply may have left in the backend. If this apply was able to lock the
  // backend (`lockClaim`), that earlier lock is gone, so clear `leftLock`.
  const ledger = { ...before, ...written, home: verified, leftLock: apply.lockClaim ? undefined : before.leftLock };
  const { failure: cause } = status;
  if (cause && status.job?.keepsLock) return strand(stack, ledger, apply, cause);
  if (cause?.reason === 'ApplyOutcomeUnknown') return closeAbruptly({ ...ledger, ...inDoubt(ledger, apply) }, apply);
  if (cause?.reason !== 'StateConflict') return close(ledger);
  return close(afterConflict(ledger, apply, verified, cause), true);
}

/**
 * Like `afterApply`, for a Run that edited the state. The module may not match the edited state: after `state rm`, it
 * would create the resource again. So the Stack plans at once, and that plan needs approval. An edit that failed may
 * have been written all the same, but it changed no resource, so the state is never in doubt.
 */
export function afterEdit(stack: Ref, before: Ledger, entry: ApplyEntry, status: RunStatus): Ledger {
  const apply: ApplyEntry = { ...entry, stage: 'closing' };
  const { phase, failure: cause, job, options, engine } = status;
  if (!hasBegunApply(status) || cause?.reason === 'PlanStale') return { ...before, apply };
  const did = `${phase === 'Succeeded' ? 'edited' : 'may have edited'} the state`;
  const held = withReplan(
    before,
    before.hold ?? `Run ${apply.run} ${did} with \`state ${options?.stateCommand?.name ?? ''}\`.`,
  );
  if (!cause) return { ...held, apply, engine, home: stateLocationOf(status) ?? apply.home };
  if (!job?.keepsLock) return closeAbruptly(held, apply);
  return { ...held, apply: { ...apply, stage: 'stranded', failure: { ...cause, hint: howToRelease(stack) } } };
}

function afterConflict(ledger: Ledger, { run }: ApplyEntry, home: StateLocation, { message }: Failure): Ledger {
  const held = { ...ledger, hold: ledger.hold ?? message, doubt: true };
  const { unwritten } = ledger;
  if (unwritten?.run !== run) return held;
  // This apply could not write its final state, and `unwritten` describes the copy that was saved instead. Restoring
  // that copy must not undo anyone's later write, so `base.left` records which version of the state the apply left in
  // the backend. If Terrapulse stores the state (`managed`), the Run's status already has that version, because the
  // control plane told the runner which uploads it had stored.
  const base = unwritten.managed ? { left: { ...versionAt(home), exclusive: true } } : unwritten.base;
  return { ...held, unwritten: { ...unwritten, base, message: clip(message, MAX_CONFLICT_MESSAGE) } };
}

/**
 * Makes the next plan need approval after a Run that applied only some targets, or after a one-off destroy. Otherwise
 * automatic approval would at once apply the remaining changes, or create everything again.
 */
export function afterPartial(ledger: Ledger, { metadata, status }: Run): Ledger {
  const { destroy, targets = [] } = status?.options ?? {};
  if (!hasBegunApply(status) || (!destroy && targets.length === 0)) return ledger;
  return withReplan(
    ledger,
    ledger.hold ?? `Run ${metadata.name} applied ${destroy ? 'a destroy' : 'only some targets'}.`,
  );
}

/**
 * Returns the ledger after a Run that succeeded. If the Run covered the whole Stack, the ledger's `hold` and `doubt`
 * are cleared in these cases:
 *
 * - The Run applied a plan that needed approval because of that `hold`.
 * - The Run found nothing to change, and `doubt` is not set.
 * - The Run was a recovery (it looked for resources that a killed apply created), and found nothing to import or
 *   change.
 */
export function afterSuccess(ledger: Ledger, home: StateLocation | undefined, status: RunStatus): Ledger {
  const { plan, destroy } = status;
  const recovered = status.recovery?.complete === true && !ledger.unwritten;
  const endsHold =
    coversWholeStack(status) && (plan ? plan.hold?.includes(ledger.hold ?? '') : !ledger.doubt || recovered);
  const notDestroyed = destroy ? whatRemains(status) : undefined;
  const next = {
    ...ledger,
    ...(endsHold && {
      hold: undefined,
      doubt: undefined,
      doubtRuns: undefined,
      recoveryAnswers: undefined,
      unwritten: undefined,
    }),
    ...(coversWholeStack(status) && { unappliedForget: undefined }),
    leftLock: plan ? undefined : ledger.leftLock,
    notDestroyed,
  };
  // After a complete destroy, forget where the state is. The state may then be deleted, and a new Stack of this name
  // may use a different state.
  if (destroy && notDestroyed === undefined) return { ...next, home: undefined };
  if (!plan && home?.lineage === undefined) return next;
  return { ...next, home, engine: plan ? status.engine : ledger.engine, basis: basisAfter(ledger, status) };
}

/**
 * Returns the ledger's `basis` after a Run. The old basis stays after a destroy, or after a Run that covered only part
 * of the Stack, because such a Run did not apply the module to every resource.
 */
function basisAfter(ledger: Ledger, status: RunStatus): Basis | undefined {
  const { basis, destroy, trigger } = status;
  if (!basis || destroy || !coversWholeStack(status)) return ledger.basis;
  // `inPlan` lists the variables as read from the engine's plan. A drift check that finds no changes does not read its
  // plan, and so has no `inPlan`. Keep the last apply's list then, because the check had the same inputs.
  return trigger === 'Drift' ? { ...basis, inPlan: basis.inPlan ?? ledger.basis?.inPlan } : basis;
}

/**
 * Moves an apply to stage `closing`, for use when the engine may not have released its lock on the state. If the state
 * is in the module's own backend, `leftLock` records how to recognise that lock, so that the next plan can release it.
 */
export function closeAbruptly(ledger: Ledger, apply: ApplyEntry): Ledger {
  const managed = apply.home.backend === MANAGED_BACKEND;
  const leftLock = managed ? undefined : { runner: apply.runner.name, claim: apply.lockClaim };
  return { ...ledger, leftLock, apply: { ...apply, stage: 'closing' } };
}

/**
 * Marks an apply as `stranded`: its Run has ended, but its runner may still be running, so it keeps the lock. The hint
 * on how to unlock is added to the ledger's copy of the failure, not to the Run's copy. The ledger's copy is removed
 * when the lock is released, so the Stack then stops showing the hint.
 */
export function strand(stack: Ref, ledger: Ledger, apply: ApplyEntry, ended: Failure): Ledger {
  const cause = { ...ended, hint: howToRelease(stack) };
  return { ...ledger, ...inDoubt(ledger, apply), apply: { ...apply, stage: 'stranded', failure: cause } };
}

function howToRelease(stack: Ref): string {
  return `The runner may still be running, so it keeps the lock. Once it is gone for certain, run ${commandFor('state unlock', stack)}.`;
}

function inDoubt({ doubtRuns, recoveryAnswers }: Ledger, { run }: ApplyEntry): Partial<Ledger> {
  return {
    hold: `Run ${run} left the state in doubt.`,
    doubt: true,
    doubtRuns: [...new Set([...(doubtRuns ?? []), run])],
    // After an earlier killed apply, a person may have said which resources to import (`ids`) and which to create
    // again. Forget the list of resources to create, because this apply may have created them. The ids to import are
    // still valid.
    recoveryAnswers: doubtRuns && recoveryAnswers && { ids: recoveryAnswers.ids },
  };
}

/** Whether the Run's engine may have written the state. An engine that rejected a stale plan has written nothing. */
export function hasWritten(status: RunStatus): boolean {
  return hasBegunApply(status) && status.stage !== 'init' && status.failure?.reason !== 'PlanStale';
}

/**
 * Returns a sentence that says which resources a destroy has left in the state, for example because `spec.targets`
 * limited the destroy. Returns undefined if none are left.
 */
export function whatRemains({ state, basis }: RunStatus): string | undefined {
  const why = basis?.targets ? 'The destroy covered only spec.targets. ' : '';
  if (state?.remaining?.length) return `${why}These remain: ${nameSome(state.remaining)}.`;
  const unread = state?.lineage !== undefined && !state.remaining;
  return unread && why ? `${why}Any other resources remain.` : undefined;
}
