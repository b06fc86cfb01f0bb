import { isSuspendedBySet, keyOf, STACK_SET_LABEL, STACKS } from '@terrapulse/api';
import { modify } from '@terrapulse/platform';
import { nameSome } from '@terrapulse/text';
import { isSuspendedByObject } from '@terrapulse/tofu-controller';
import { requireNameOrSelector, selectStacks, type SelectorFlags } from '../../args/selector';
import { connect } from '../../connection/connect';
import { print, requireConsent } from '../../io/terminal';
import { findObject } from '../../objects/lookup';
import type { ConnectionFlags } from '../../connection/connection';

type Flags = ConnectionFlags & SelectorFlags & { yes?: boolean };

export const suspend = (name: string | undefined, flags: Flags): Promise<number> => setSuspended(true, name, flags);
export const resume = (name: string | undefined, flags: Flags): Promise<number> => setSuspended(false, name, flags);

async function setSuspended(suspended: boolean, name: string | undefined, flags: Flags): Promise<number> {
  requireNameOrSelector(name, flags, 'a Stack');
  const connection = await connect(flags);
  const stacks =
    name === undefined ? await selectStacks(connection, flags) : [await findObject(connection, STACKS, name)];
  const [verb, done] = suspended ? ['Suspend', 'suspended'] : ['Resume', 'resumed'];
  await requireConsent(
    `${verb} ${nameSome(stacks.map(({ metadata }) => keyOf(metadata)))} (${connection.description})?`,
    flags.yes,
  );
  const blocked = suspended ? [] : stacks.filter(isSuspendedByObject);
  const ofSets = suspended ? [] : stacks.filter(isSuspendedBySet);
  for (const { metadata } of ofSets)
    print(
      `Stack ${keyOf(metadata)} stays suspended, because its folder is not in its StackSet. To run it by itself, take off the label ${STACK_SET_LABEL}.`,
    );
  for (const { metadata, spec } of stacks.filter((stack) => !blocked.includes(stack) && !ofSets.includes(stack))) {
    const stack = await modify(connection.store, STACKS, metadata, (current) =>
      (current.spec.suspend ?? false) === suspended
        ? undefined
        : { ...current, spec: { ...current.spec, suspend: suspended || undefined } },
    );
    const outcome = !stack ? 'has been deleted' : (spec.suspend ?? false) === suspended ? 'unchanged' : done;
    const applying =
      suspended && stack?.status?.lastRun?.phase === 'Applying' ? '; an apply that has begun carries on' : '';
    print(`Stack ${keyOf(metadata)} ${outcome} (${connection.description})${applying}`);
  }
  if (blocked.length === 0) return name !== undefined && ofSets.length > 0 ? 1 : 0;
  throw new Error(
    `These stay suspended, because of the Terraform objects that drive them: ${nameSome(blocked.map(({ metadata }) => keyOf(metadata)))}. Take spec.suspend out of those, or see what their status says.`,
  );
}
