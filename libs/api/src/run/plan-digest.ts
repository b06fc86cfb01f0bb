import { z } from 'zod';
import { sha256 } from '../meta/hash';

const item = z.object({
  /** A resource's address, `output.NAME`, or something that the plan was made from, such as "The providers". */
  subject: z.string(),
  /** What the plan does to the subject, such as `update`. Unset for something that the plan was made from. */
  action: z.string().optional(),
  /** A hash of everything that the plan says about the subject. */
  digest: z.string(),
  /** A hash for each attribute that changes, by name. These only serve to tell users where two plans differ. */
  attributes: z.record(z.string(), z.string()).optional(),
});
export type PlanDigestItem = z.infer<typeof item>;

/** A plan, reduced to hashes from which it can be compared with another plan. It contains no values. */
export const planDigest = z.array(item);

/**
 * Returns a plan's exact fingerprint. Two plans have the same one if they take the same actions on the same addresses
 * with the same values, and were made from the same module content, variables and providers.
 */
export function fingerprintOf(items: PlanDigestItem[]): string {
  return sha256(
    JSON.stringify(items.map(({ subject, action, digest }) => JSON.stringify([subject, action, digest])).sort()),
  );
}
