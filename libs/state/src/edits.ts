import { randomUUID } from 'node:crypto';
import { commandFor, MANAGED_BACKEND, type Failure, type Ref } from '@terrapulse/api';
import { Blobs, LEASES, SECRETS } from '@terrapulse/platform';
import { layoutOf, type StateId } from './layout';
import { ledgerRef, replanned, type Ledger } from './ledger';
import { closeAbruptly, finishClosing } from './settlement';
import { identityOf, isState, type StateIdentity } from './state-file';
import { readLock, releaseLock, takeLock, type LockHolder } from './state-lock';
import type { States } from './states';

export interface Subject {
  stack: Ref;
  state: StateId;
  /** Who is asking. */
  user: string;
}

export type Unlocked =
  /** `deferred`: the lock is on the module's own backend, which only a runner can reach. */
  { result: 'released' | 'deferred' | 'free' } | { result: 'foreign'; holder: LockHolder };

/** What people do to state. Each edit voids any waiting plan, and asks for a new one. */
export class Edits {
  private readonly states: States;
  private readonly subject: Subject;

  constructor(states: States, subject: Subject) {
    this.states = states;
    this.subject = subject;
  }

  /** Replaces the Managed state, under its lock. Unless forced, only by a later state of the same lineage. */
  async push(content: Buffer, { force, verb }: { force: boolean; verb: string }): Promise<StateIdentity> {
    const { store, stored, ledgers, history, owners } = this.states;
    const { stack, state, user } = this.subject;
    const identity = isState(content) ? identityOf(content) : undefined;
    if (!identity)
      throw new Error('That is not a state file: it must be JSON, with a version, a lineage and a serial.');
    this.refuseDuringApply(await ledgers.read(stack));
    const place = { backend: MANAGED_BACKEND, workspace: state.workspace, name: state.name };
    refuseUnlessOwner((await owners.inspect(stack, place)).refusal);
    const layout = layoutOf(state);
    const claim = { id: randomUUID(), who: `${user} (terrapulse state)` };
    const holder = await takeLock(store, layout, claim);
    if (holder?.id !== claim.id)
      throw new Error(`The state is locked by ${holder?.who ?? 'someone'}. Nothing was changed.`);
    try {
      const current = await (force ? stored.readIfWhole(state) : stored.read(state));
      if (!force && !current?.equals(content))
        refuseUnlessLater(
          identity,
          (current && identityOf(current)) ?? (await ledgers.read(stack)).home,
          current !== undefined,
        );
      refuseUnlessOwner(await owners.claim(stack, place));
      if (current) await history.save(state, current, `replaced by ${user}`);
      // The hold comes first, so that no plan of the new state can be approved without a person.
      const hold = `The state was ${verb} by ${user}.`;
      await ledgers.change(stack, (ledger) => ({ ...this.refuseDuringApply(ledger), epoch: ledger.epoch + 1, hold }));
      await stored.write(state, content, { allow: () => this.stillHolds(claim) });
      const home = { ...place, ...identity };
      await ledgers.change(stack, (ledger) => ({
        ...replanned(ledger, hold),
        home,
        doubt: undefined,
        doubtRuns: undefined,
      }));
      await history.save(state, content, `${verb} by ${user}`);
    } finally {
      await releaseLock(store, layout, claim.id);
    }
    return identity;
  }

  /** Forgets where the state was and which it was, so that the Stack goes on from whatever it finds. */
  async accept(): Promise<void> {
    const hold = `${this.subject.user} accepted a state other than the one that was last applied.`;
    await this.states.ledgers.change(this.subject.stack, (ledger) => ({
      ...replanned(this.refuseDuringApply(ledger), hold),
      home: undefined,
      doubt: undefined,
      doubtRuns: undefined,
    }));
  }

  /** Releases the lock of an apply whose runner vanished. Anyone else's is released only by its id. */
  async unlock({ id, managed }: { id: string | undefined; managed: boolean }): Promise<Unlocked> {
    const { store, ledgers } = this.states;
    const { stack, state } = this.subject;
    const ledger = await ledgers.change(stack, (before) => {
      const { apply } = before;
      const meantOurs = id === undefined || id === apply?.runUid || !managed;
      if (apply?.stage === 'stranded' && meantOurs) return closeAbruptly(replanned(before, before.hold), apply);
      if (apply?.stage === 'open' && (id === undefined || id === apply.runUid)) this.refuseDuringApply(before);
      return undefined;
    });
    await finishClosing(this.states, stack, ledger);
    const ours = ledger.apply?.stage === 'closing';
    if (!managed) {
      if (id === undefined) return { result: ours ? 'deferred' : 'free' };
      await ledgers.change(stack, (before) => ({
        ...replanned(before, before.hold),
        leftLock: { ...before.leftLock, id },
      }));
      return { result: 'deferred' };
    }
    const holder = await readLock(store, layoutOf(state));
    if (!holder) return { result: ours ? 'released' : 'free' };
    if (holder.id !== id) return { result: 'foreign', holder };
    await releaseLock(store, layoutOf(state), id);
    return { result: 'released' };
  }

  /** Removes the state with its lock, history and ledger, for good. */
  async erase(): Promise<void> {
    const { store, history } = this.states;
    const { stack, state } = this.subject;
    await store.delete(SECRETS, ledgerRef(stack));
    await new Blobs(store).delete(layoutOf(state).secret);
    await store.delete(LEASES, layoutOf(state).lease);
    await history.shed(state);
  }

  private async stillHolds({ id }: LockHolder): Promise<boolean> {
    if ((await readLock(this.states.store, layoutOf(this.subject.state)))?.id === id) return true;
    throw new Error('Someone released the lock while the state was being written. Nothing was changed.');
  }

  private refuseDuringApply(ledger: Ledger): Ledger {
    const { apply } = ledger;
    if (!apply) return ledger;
    const { stack } = this.subject;
    throw new Error(
      apply.stage === 'stranded'
        ? `The runner of Run ${apply.run} may still be applying. Once it is gone for certain, run ${commandFor('state unlock', stack)}.`
        : `Run ${apply.run} is applying. Wait for it, or stop it with ${commandFor('cancel', stack)}. Its runner is ${apply.runner.name}.`,
    );
  }
}

function refuseUnlessOwner(refusal: Failure | undefined): void {
  if (refusal) throw new Error(`${refusal.message} Nothing was changed. ${refusal.hint}`);
}

/** A state that is gone may be put back at the same serial. One that is there has other content, and may be an apply's. */
function refuseUnlessLater(pushed: StateIdentity, current: Partial<StateIdentity> | undefined, exists: boolean): void {
  const { lineage, serial = 0 } = current ?? {};
  if (lineage === undefined || (pushed.lineage === lineage && pushed.serial >= serial + Number(exists))) return;
  const why =
    pushed.lineage === lineage
      ? `Its serial, ${pushed.serial}, is not above the Stack's, ${serial}.`
      : `Its lineage is ${pushed.lineage}, and the Stack's is ${lineage}.`;
  throw new Error(`${why} Nothing was changed. Pass --force if you mean it.`);
}
