import {
  DESTROY_FINALIZER,
  FailureError,
  hasFinalizer,
  isCleanedUp,
  STACKS,
  withFinalizer,
  type Run,
  type Stack,
} from '@terrapulse/api';
import type { Resolution } from '@terrapulse/inputs';
import type { Cache, Notice, RunFiles, Snapshot, Store, Teardown } from '@terrapulse/platform';
import type { Ledger, Ledgers } from '@terrapulse/state';

export interface DeletionOptions {
  store: Store;
  stacks: Cache<Stack>;
  files: RunFiles;
  ledgers: Ledgers;
  teardown?: Teardown;
  announce: (notice: Notice) => void;
}

/** A Stack's finalizer. Only `deletionPolicy: Destroy` has one, so nothing can hold up the deletion of any other. */
export class Deletion {
  private readonly options: DeletionOptions;

  constructor(options: DeletionOptions) {
    this.options = options;
  }

  /** Makes the finalizer match the policy. Resolves to the Stack, unless it is deleted and no destroy is to run. */
  async followPolicy(stack: Stack): Promise<Stack | undefined> {
    const wanted = stack.spec.deletionPolicy === 'Destroy';
    const held = hasFinalizer(stack, DESTROY_FINALIZER);
    if (!stack.metadata.deletionTimestamp) return wanted === held ? stack : this.setFinalizer(stack, wanted);
    if (!held) return undefined;
    const why = wanted ? await this.whyNotAsked(stack) : 'its deletionPolicy is now Orphan';
    if (why === undefined) return stack;
    await this.release(
      stack,
      'Warning',
      'Orphaned',
      `Nothing is destroyed, because ${why}. The Stack's resources and state remain.`,
    );
    return undefined;
  }

  /** Lets a deleted Stack go once nothing is left to destroy. */
  async releaseIfDone(stack: Stack, runs: Run[]): Promise<boolean> {
    const { lastRun } = stack.status ?? {};
    if (!runs.every(isCleanedUp)) return false;
    // A successful destroy takes the state's home out of the ledger. No cache is trusted with that.
    const { home, apply } = await this.options.ledgers.read(stack.metadata);
    if (home ?? apply) return false;
    const destroyed = lastRun?.destroy === true;
    const message = destroyed
      ? "The Stack's resources are destroyed."
      : 'No apply ever began, so nothing is destroyed.';
    await this.release(stack, 'Normal', destroyed ? 'Destroyed' : 'Released', message);
    return true;
  }

  /** What was last applied, where it was applied. The current source serves only if no copy of that was kept. */
  async inputsOf({ metadata, status }: Stack, { home }: Ledger, current: Resolution): Promise<Resolution> {
    const { files } = this.options;
    const id = await files.keptSnapshotId(metadata);
    if (id === undefined || !home) return current;
    const snapshot = async (): Promise<Snapshot> => {
      const kept = await files.getKeptSnapshot(metadata);
      if (kept) return kept;
      throw new FailureError('StoreFailed', { message: 'The kept copy of the source has just been deleted.' });
    };
    const target = { workspace: home.workspace, name: home.name };
    return { state: 'resolved', revision: status?.lastAppliedRevision ?? 'kept', fingerprint: id, target, snapshot };
  }

  private async whyNotAsked({ metadata }: Stack): Promise<string | undefined> {
    const { teardown } = this.options;
    if (await teardown?.ofKinds()) return "Terrapulse's CRDs are being deleted";
    return (await teardown?.ofNamespace(metadata.namespace))
      ? `namespace ${metadata.namespace} is being deleted`
      : undefined;
  }

  private async release(stack: Stack, severity: Notice['severity'], reason: string, message: string): Promise<void> {
    await this.setFinalizer(stack, false);
    this.options.announce({ object: stack, severity, reason, message });
  }

  private async setFinalizer(stack: Stack, present: boolean): Promise<Stack> {
    const { store, stacks, files } = this.options;
    // Nothing keeps it current under Orphan, so a copy from before is not to be destroyed with.
    if (!stack.metadata.deletionTimestamp && !present) await files.deleteKeptSnapshot(stack.metadata);
    const updated = await store.update(STACKS, withFinalizer(stack, DESTROY_FINALIZER, present));
    stacks.absorb(updated);
    return updated;
  }
}
