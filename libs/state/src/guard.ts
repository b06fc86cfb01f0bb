import { hasFinalizer, keyOf, refOf, sha256, STATE_FINALIZER, withFinalizer, type Ref } from '@terrapulse/api';
import {
  chunksInUse,
  DamagedError,
  modify,
  SECRETS,
  type Notice,
  type Reconcile,
  type Secret,
  type Teardown,
} from '@terrapulse/platform';
import { versionIn } from './history';
import { PART_OF_ANNOTATION, STATE_KEY, type StateId } from './layout';
import { isEmptyState } from './state-file';
import type { States } from './states';

export interface GuardOptions {
  states: States;
  teardown: Teardown;
  announce: (notice: Notice) => void;
}

const PART_POLL_MS = 1000;

/** Lets a Secret with state in it be deleted, but not before that state is safe from the deletion of its namespace. */
export class Guard {
  private readonly options: GuardOptions;

  constructor(options: GuardOptions) {
    this.options = options;
  }

  readonly reconcile: Reconcile = async (key) => {
    const { states, teardown } = this.options;
    const secret = await states.store.get(SECRETS, refOf(key));
    if (!secret?.metadata.deletionTimestamp || !hasFinalizer(secret, STATE_FINALIZER)) return {};
    const head = secret.metadata.annotations?.[PART_OF_ANNOTATION];
    if (head !== undefined) {
      if (await this.isInUse(secret, head)) return { revisitAt: Date.now() + PART_POLL_MS };
    } else if (await teardown.ofNamespace(secret.metadata.namespace)) {
      await this.rescue(secret);
    }
    // On the condition that it is still the version that was copied.
    await states.store.update(SECRETS, withFinalizer(secret, STATE_FINALIZER, false));
    return {};
  };

  /** Takes the finalizer off a Secret, whether or not it is being deleted. */
  async release(ref: Ref): Promise<void> {
    await this.reconcile(keyOf(ref), undefined);
    await modify(this.options.states.store, SECRETS, ref, (secret) => withFinalizer(secret, STATE_FINALIZER, false));
  }

  private async isInUse({ metadata }: Secret, headName: string): Promise<boolean> {
    const { states, teardown } = this.options;
    const head = await states.store.get(SECRETS, { namespace: metadata.namespace, name: headName });
    if (!head || !hasFinalizer(head, STATE_FINALIZER)) return false;
    if (metadata.labels?.['tfstate'] !== undefined) return teardown.ofNamespace(metadata.namespace);
    return chunksInUse(head, STATE_KEY).includes(metadata.name);
  }

  private async rescue(secret: Secret): Promise<void> {
    const { states, announce } = this.options;
    const { namespace, labels = {} } = secret.metadata;
    const version = versionIn(secret);
    const named = version?.state ?? { workspace: labels['tfstateWorkspace'], name: labels['tfstateSecretSuffix'] };
    // The namespace is the Secret's own, whatever its annotations claim.
    const id: StateId = {
      namespace,
      workspace: named.workspace ?? 'default',
      name: named.name ?? secret.metadata.name,
    };
    const lost = `Namespace ${namespace} is being deleted, and no destroy can run there: the resources of state "${id.name}" are orphaned.`;
    try {
      const state = await (version ? states.history.read(version) : states.stored.read(id));
      if (!state || isEmptyState(state)) return;
      const keeping = { id: `rescued-${sha256(state).slice(0, 6)}`, origin: `Secret ${keyOf(secret.metadata)}` };
      const copy = await states.store.get(SECRETS, await states.history.rescue(id, state, keeping));
      const message = `${lost} The state is kept as version ${keeping.id}, in Secret ${keyOf((copy ?? secret).metadata)}.`;
      announce({ object: copy ?? secret, severity: 'Warning', reason: 'StateRescued', message });
    } catch (error) {
      if (!(error instanceof DamagedError)) throw error;
      announce({ object: secret, severity: 'Warning', reason: 'Orphaned', message: `${lost} ${error.message}` });
    }
  }
}
