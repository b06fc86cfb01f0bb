import { setTimeout as delay } from 'node:timers/promises';
import {
  DESTROY_FINALIZER,
  hasBegunApply,
  hasFinalizer,
  isCleanedUp,
  isFinal,
  keyOf,
  nameSome,
  RUN_FINALIZER,
  RUNS,
  STACKS,
  withFinalizer,
  type Resource,
  type ResourceType,
} from '@terrapulse/api';
import { modify, SECRETS, type Installed } from '@terrapulse/platform';
import { Guard, GUARDED_LABEL, openStates, settleRun } from '@terrapulse/state';

export interface RetireOptions {
  /** How long to wait for applies. After it, nothing has been changed. */
  timeoutMs: number;
  say: (line: string) => void;
}

const POLL_MS = 1000;

/**
 * Makes it safe to remove the control plane: lets applies end, stops it, and takes off every finalizer that only it
 * would. It destroys nothing and deletes no state. Safe to repeat.
 */
export async function retire(installed: Installed, { timeoutMs, say }: RetireOptions): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  try {
    for (;;) {
      await awaitApplies(installed, deadline, say);
      const restart = await installed.stop();
      while ((await installed.isRunning()) && Date.now() < deadline + 60_000) await delay(POLL_MS / 4);
      const stuck = await installed.isRunning();
      if (!stuck && (await applying(installed)).length === 0) break;
      await restart();
      if (stuck) throw new Error('The control plane did not stop, so nothing was uninstalled. Look at its pods.');
      // An apply began just before it stopped.
    }
  } finally {
    await installed.resumeApplies();
  }
  say('The control plane has stopped.');
  await releaseEverything(installed, say);
}

async function awaitApplies(installed: Installed, deadline: number, say: RetireOptions['say']): Promise<void> {
  for (let said = ''; ;) {
    const runs = await applying(installed);
    if (runs.length === 0) return;
    const names = nameSome(runs);
    if (Date.now() >= deadline) {
      const advice = (await installed.isRunning())
        ? 'Wait longer, or stop them with `terrapulse cancel`.'
        : 'No control plane is running to take their state: start it, or install it again, first.';
      throw new Error(`Nothing was uninstalled, because these Runs are still applying: ${names}. ${advice}`);
    }
    await installed.holdApplies();
    if (names !== said) say(`Waiting for ${(said = names)} to finish applying.`);
    await delay(POLL_MS);
  }
}

async function applying(installed: Installed): Promise<string[]> {
  const runs = await listOf(installed, RUNS);
  return runs.filter((run) => hasBegunApply(run.status) && !isCleanedUp(run)).map(({ metadata }) => keyOf(metadata));
}

async function releaseEverything(installed: Installed, say: RetireOptions['say']): Promise<void> {
  const { store, teardown, systemNamespace } = installed;
  const states = openStates(store, { systemNamespace });
  for (const run of (await listOf(installed, RUNS)).filter((found) => hasFinalizer(found, RUN_FINALIZER))) {
    const { metadata, status } = run;
    if (status?.runner) await installed.stopRunner({ namespace: metadata.namespace, name: status.runner.name });
    // One that was stopped between taking the lock and starting its engine gives the lock back.
    if (status?.phase === 'Applying' || isFinal(status?.phase)) await settleRun(states, run);
    await modify(store, RUNS, metadata, (current) => withFinalizer(current, RUN_FINALIZER, false));
  }
  for (const { metadata } of (await listOf(installed, STACKS)).filter((found) =>
    hasFinalizer(found, DESTROY_FINALIZER),
  )) {
    await modify(store, STACKS, metadata, (current) => withFinalizer(current, DESTROY_FINALIZER, false));
    if (metadata.deletionTimestamp) say(`Stack ${keyOf(metadata)} was being deleted. Its resources are not destroyed.`);
  }
  const guard = new Guard({ states, teardown, announce: ({ message }) => say(message) });
  const secrets = await store.list(SECRETS, { withLabel: GUARDED_LABEL, metadataOnly: true });
  // A head has a shorter name than its chunks, and has to be copied while they are still there.
  secrets.sort((a, b) => a.metadata.name.length - b.metadata.name.length);
  for (const { metadata } of secrets) await guard.release(metadata);
  say('Nothing was destroyed. Every Stack keeps its resources and its state.');
}

/** Only the absence of the kind itself counts as "none". A list that fails is an error. */
async function listOf<T extends Resource>(installed: Installed, type: ResourceType<T>): Promise<T[]> {
  return (await installed.serves(type)) ? installed.store.list(type) : [];
}
