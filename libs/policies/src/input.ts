import { FailureError } from '@terrapulse/failures';
import { afterFirstLine, decompressed, firstLineOf, type Content } from '@terrapulse/storage';
import { MIB } from '@terrapulse/text';
import { z } from 'zod';

const removal = z.object({ address: z.string(), action: z.string(), to: z.string().optional() });
/** A resource that leaves its address. `to` is its new address, if the plan moves it. */
export type Removal = z.infer<typeof removal>;

const header = z.object({ secrets: z.array(z.string()), readable: z.array(z.string()), removals: z.array(removal) });

/** What Policies judge. All of it may contain secrets. */
export interface PolicyInput extends z.infer<typeof header> {
  /** Streams the plan as `show -json` prints it. Unset for an edit of the state, which has no plan. */
  plan: (() => AsyncIterable<Buffer>) | undefined;
}

const MAX_HEADER_BYTES = 16 * MIB;

/** Reads what a runner uploaded to SLOT_POLICY_INPUT. The plan is not loaded into memory. */
export async function readPolicyInput(
  packed: Content,
  { maxBytes, hasPlan }: { maxBytes: number; hasPlan: boolean },
): Promise<PolicyInput> {
  const upTo = (bytes: number): Pick<Content, 'stream'> => ({ stream: () => decompressed(packed, bytes) });
  const line = await firstLineOf(upTo(MAX_HEADER_BYTES));
  return { ...parseHeader(line), plan: hasPlan ? () => afterFirstLine(line, upTo(maxBytes)) : undefined };
}

function parseHeader(line: Buffer): z.infer<typeof header> {
  try {
    return header.parse(JSON.parse(line.toString()));
  } catch {
    // The parser's error is dropped, because its message would quote the secrets.
    throw new FailureError('PolicyFailed', { message: "The runner's copy of the plan cannot be read." });
  }
}
