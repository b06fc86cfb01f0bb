import { FailureError, MIB, type Ref } from '@terrapulse/api';
import type { RunFiles } from '@terrapulse/platform';
import type { UploadSlots } from '@terrapulse/runners';
import { z } from 'zod';

const upload = z.object({ lineage: z.string().min(1), masks: z.array(z.string()) });

export interface MaskSlots {
  download: (lineage: string) => Promise<Buffer>;
  upload: UploadSlots['masks'];
}

/** Only the runner can tell which state a module's own backend holds. It may name one, within its namespace. */
export function maskSlots(stack: Ref, { masks }: RunFiles): MaskSlots {
  let named: string | undefined;
  const only = (lineage: string): string => {
    if ((named ??= lineage) === lineage) return lineage;
    throw refusal('named a second state');
  };
  const store = async (content: Buffer): Promise<void> => {
    const found = parse(content);
    await masks.addToState(stack, only(found.lineage), found.masks);
  };
  return {
    download: async (lineage) => Buffer.from(JSON.stringify(await masks.ofState(stack.namespace, only(lineage)))),
    upload: { maxBytes: 2 * MIB, store },
  };
}

function parse(content: Buffer): z.infer<typeof upload> {
  try {
    return upload.parse(JSON.parse(content.toString()));
  } catch {
    // A parser's message quotes the secrets.
    throw refusal('sent masks that cannot be read');
  }
}

function refusal(what: string): FailureError {
  return new FailureError('ProtocolMismatch', { message: `The runner's agent ${what}.` });
}
