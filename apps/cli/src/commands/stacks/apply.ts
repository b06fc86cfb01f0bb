import { keyOf, STACKS } from '@terrapulse/api';
import { commandFor, nameSome } from '@terrapulse/text';
import { connect } from '../../connection/connect';
import { print, requireConsent } from '../../io/terminal';
import { loadManifests, throwIfProblems } from '../../manifests/load';
import { problemsInPodFields } from '../../manifests/pod-fields';
import { refreshStacksOf, refuseNameClashes, dryRunAll, storeInput, storeStack } from '../../manifests/store';
import { waitForSets } from '../../progress/follow-sets';
import { waitUntilSettled } from '../../progress/follow-stacks';
import type { ConnectionFlags } from '../../connection/connection';

export async function apply(
  flags: ConnectionFlags & { filename: string[]; yes?: boolean; wait?: boolean },
): Promise<number> {
  const connection = await connect(flags, { create: true });
  const { stacks, inputs } = await loadManifests(flags.filename, {
    ...connection,
    namespaceGiven: flags.namespace !== undefined,
  });
  throwIfProblems(await problemsInPodFields(connection, { stacks, inputs }));
  await refuseNameClashes(connection.store, stacks);
  if (connection.dryRunStore) await dryRunAll(connection.dryRunStore, { stacks, inputs });
  const refs = stacks.map(({ metadata }) => metadata);
  await requireConsent(
    `Apply ${nameSome([...inputs, ...stacks].map(({ metadata }) => keyOf(metadata)))} to ${connection.description}?`,
    flags.yes,
  );
  for (const input of inputs) {
    print(
      `${input.kind} ${keyOf(input.metadata)} ${await storeInput(connection.store, input)} (${connection.description})`,
    );
  }
  for (const stack of stacks) {
    print(
      `Stack ${keyOf(stack.metadata)} ${await storeStack(connection.store, stack, 'retry')} (${connection.description})`,
    );
    if ((await connection.store.get(STACKS, stack.metadata))?.metadata.deletionTimestamp !== undefined) {
      print(
        `Stack ${keyOf(stack.metadata)} is being deleted, and applying does not undo that. To keep its resources, run ${commandFor('abandon', stack.metadata)}, and then apply again.`,
      );
    }
  }
  if (!flags.wait) return 0;
  const sets = inputs.filter(({ kind }) => kind === 'StackSet').map(({ metadata }) => metadata);
  for (const set of sets) await refreshStacksOf(connection.store, set);
  return sets.length > 0 ? waitForSets(connection, sets, refs) : waitUntilSettled(connection, refs);
}
