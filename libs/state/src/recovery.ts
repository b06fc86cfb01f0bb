import { stackOf, type RecoverSpec, type ResourceInDoubt, type Run } from '@terrapulse/api';
import { unlessNamespaceGone } from '@terrapulse/platform';
import type { States } from './states';

/** A resource that a killed apply created, or began to. */
export interface MadeResource {
  address: string;
  finished: boolean;
  id?: string;
  /** Of the objects that earlier killed applies made at this address. */
  earlierIds: string[];
  /** It is a replacement, and the old object was destroyed. */
  oldDestroyed: boolean;
}

/** Adds up the steps of killed applies, given oldest first. Pure. */
export function madeResources(applies: ResourceInDoubt[][]): MadeResource[] {
  const made = new Map<string, MadeResource>();
  const destroyed = new Set(
    applies.flat().flatMap(({ address, action, finished }) => (action === 'delete' && finished ? address : [])),
  );
  for (const { address, action, finished, id } of applies.flat()) {
    if (action !== 'create') continue;
    const earlier = made.get(address);
    const earlierIds = [...(earlier?.earlierIds ?? []), earlier?.id].filter((it) => it !== undefined && it !== id);
    made.set(address, {
      address,
      finished,
      id,
      earlierIds: earlierIds as string[],
      oldDestroyed: destroyed.has(address),
    });
  }
  return [...made.values()];
}

/** The later answer for an address wins. Within one Run an id does, because an import makes no duplicate. Pure. */
export function mergeAnswers(earlier: RecoverSpec = {}, { ids = {}, create = [] }: RecoverSpec): Required<RecoverSpec> {
  const kept = Object.entries(earlier.ids ?? {}).filter(([address]) => !create.includes(address));
  return {
    ids: { ...Object.fromEntries(kept), ...ids },
    create: [...new Set([...(earlier.create ?? []), ...create])].filter((address) => !Object.hasOwn(ids, address)),
  };
}

/** Keeps for the next recovery what this one was given, if its plan could use that. Call it before the Run is settled. */
export async function keepAnswers({ ledgers }: States, run: Run): Promise<void> {
  const { spec, status } = run;
  const { recover } = spec;
  if (!recover || !status?.recovery) return;
  await unlessNamespaceGone(
    ledgers.change(stackOf(run), (ledger) =>
      // Once this very Run has been killed, what it was told to create may exist.
      ledger.doubtRuns && !ledger.doubtRuns.includes(run.metadata.name)
        ? { ...ledger, recoveryAnswers: mergeAnswers(ledger.recoveryAnswers, recover) }
        : undefined,
    ),
  );
}
