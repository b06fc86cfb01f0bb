import { keyOf, nameSome } from '@terrapulse/api';
import { loadStacks } from '../manifests/load';
import { refuseNameClashes, storeStack } from '../manifests/store';
import { waitUntilSettled } from '../progress/wait';
import { connect, type TargetFlags } from '../target';
import { print, requireConsent } from '../terminal';

export async function apply(
  flags: TargetFlags & { filename: string[]; yes?: boolean; wait?: boolean },
): Promise<number> {
  const target = await connect(flags, { create: true });
  const stacks = await loadStacks(flags.filename, { ...target, namespaceGiven: flags.namespace !== undefined });
  await refuseNameClashes(target.store, stacks);
  const refs = stacks.map(({ metadata }) => metadata);
  await requireConsent(`Apply ${nameSome(refs.map(keyOf))} to ${target.description}?`, flags.yes);
  for (const stack of stacks) {
    print(`Stack ${keyOf(stack.metadata)} ${await storeStack(target.store, stack)} (${target.description})`);
  }
  return flags.wait ? waitUntilSettled(target, refs) : 0;
}
