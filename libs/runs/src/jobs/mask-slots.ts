import type { Ref } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { SECRETS, type Store } from '@terrapulse/platform';
import type { UploadSlots } from '@terrapulse/runners';
import { LEDGER_LABEL, ledgerIfReadable, stackOfLedger } from '@terrapulse/state';
import { MIB } from '@terrapulse/text';
import { z } from 'zod';
import { inMemory, type UploadResources } from './uploads';

const upload = z.object({ lineage: z.string().min(1), masks: z.array(z.string()) });

export interface MaskSlots {
  download: (lineage: string) => Promise<Buffer>;
  upload: UploadSlots['masks'];
}

/**
 * Returns the download and the upload for a state's masks, which are the secret values to hide in logs. The runner
 * identifies the state by its lineage (the id in the state file). The control plane cannot look the lineage up, because
 * it has no access to a module's own backend. A job may name only one lineage, and gets masks only from its own
 * namespace. Without `getsStackMasks`, the job gets no secret that is not known to be in the state.
 */
export function maskSlots(
  stack: Ref,
  { getsStackMasks }: { getsStackMasks: boolean },
  { files: { masks }, states }: UploadResources,
): MaskSlots {
  let named: string | undefined;
  const requireSameLineage = (lineage: string): string => {
    if ((named ??= lineage) === lineage) return lineage;
    throw refusal('named a second state');
  };
  const store = async (content: Buffer): Promise<void> => {
    const found = parse(content);
    await masks.addToState(stack, requireSameLineage(found.lineage), found.masks, { hadStackMasks: getsStackMasks });
  };
  const download = async (lineage: string): Promise<Buffer> => {
    const isNew = (await states.ledgers.read(stack)).home?.lineage !== requireSameLineage(lineage);
    const others = isNew && getsStackMasks ? await stacksOnState(states.store, stack.namespace, lineage) : [];
    return Buffer.from(JSON.stringify(await masks.ofState(stack.namespace, lineage, others)));
  };
  return { download, upload: inMemory(2 * MIB, store) };
}

async function stacksOnState(store: Store, namespace: string, lineage: string): Promise<Ref[]> {
  const ledgers = await store.list(SECRETS, { namespace, withLabel: LEDGER_LABEL, cached: true });
  return ledgers.filter((ledger) => ledgerIfReadable(ledger)?.home?.lineage === lineage).map(stackOfLedger);
}

function parse(content: Buffer): z.infer<typeof upload> {
  try {
    return upload.parse(JSON.parse(content.toString()));
  } catch {
    // The parser's error is dropped, because its message would quote the secrets.
    throw refusal('sent masks that cannot be read');
  }
}

function refusal(what: string): FailureError {
  return new FailureError('ProtocolMismatch', { message: `The runner's agent ${what}.` });
}
