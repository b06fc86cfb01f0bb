import { fitName, keyOf, ownerReferenceTo, selects, sha256, type Policy, type Ref } from '@terrapulse/api';
import { Blobs, compress, decompress, type BlobRef } from '@terrapulse/storage';
import type { Store } from '@terrapulse/platform';
import { MIB } from '@terrapulse/text';
import { z } from 'zod';
import { isNarrowing } from './load';

export type Labels = Record<string, string>;
export type LabelledRef = Ref & { labels?: Labels };

/** The Stacks that one `stackSelector` of one Policy has ever matched. */
interface Matched {
  uid: string;
  selectorHash: string;
  stacks: Set<string>;
  /** How many of them are stored. Unset until the stored ones have been read. */
  stored?: number;
}

const record = z.object({ selectorHash: z.string(), stacks: z.array(z.string()) });
const MAX_RECORD_BYTES = 32 * MIB;

/** Whether a Policy reaches a Stack, apart from what its selectors say. */
export function isInScope(
  { metadata, spec }: { metadata: Ref; spec: Policy['spec'] },
  stack: Ref,
  systemNamespace: string,
): boolean {
  const isOwn = metadata.namespace === stack.namespace;
  const isExcluded = spec.exclude?.some((entry) => entry === keyOf(stack) || (isOwn && entry === stack.name));
  return (isOwn || metadata.namespace === systemNamespace) && isExcluded !== true;
}

/**
 * Remembers which Stacks each Policy's `stackSelector` has matched. Whoever edits a Stack controls its labels, and could
 * otherwise take a label off to get a denied plan applied. The record goes by name, so it also covers a Stack that is
 * deleted and made again. It starts afresh when the selector changes.
 */
export class Coverage {
  private readonly blobs: Blobs;
  private readonly matched = new Map<string, Matched>();

  constructor(store: Store) {
    this.blobs = new Blobs(store);
  }

  /** Records the Stack in memory if its labels match. Call this for every version of every Stack in the Policy's scope. */
  note(policy: Policy, stack: LabelledRef): void {
    const { stackSelector = {} } = policy.spec;
    if (isNarrowing(stackSelector) && selects(stackSelector, stack.labels)) this.of(policy).stacks.add(keyOf(stack));
  }

  /** Returns a test of whether the Policy's `stackSelector` matches a Stack, or ever has. */
  async selectorOf(policy: Policy): Promise<(stack: LabelledRef) => boolean> {
    const { stackSelector = {} } = policy.spec;
    if (!isNarrowing(stackSelector)) return () => true;
    const { stacks } = await this.read(policy);
    return (stack) => stacks.has(keyOf(stack)) || selects(stackSelector, stack.labels);
  }

  async store(policy: Policy): Promise<void> {
    if (!isNarrowing(policy.spec.stackSelector)) return this.forget(policy.metadata);
    const matched = await this.read(policy);
    const stacks = [...matched.stacks];
    if (matched.stored === stacks.length) return;
    const content = await compress(Buffer.from(JSON.stringify({ selectorHash: matched.selectorHash, stacks })));
    await this.blobs.put(recordOf(policy.metadata), content, { ownerReferences: [ownerReferenceTo(policy)] });
    matched.stored = stacks.length;
  }

  async forget(policy: Ref): Promise<void> {
    if (!this.matched.has(keyOf(policy))) return;
    await this.blobs.delete(recordOf(policy));
    this.matched.delete(keyOf(policy));
  }

  private of({ metadata, spec }: Policy): Matched {
    const selectorHash = sha256(JSON.stringify(spec.stackSelector));
    const known = this.matched.get(keyOf(metadata));
    if (known?.uid === metadata.uid && known.selectorHash === selectorHash) return known;
    const fresh = { uid: metadata.uid, selectorHash, stacks: new Set<string>() };
    this.matched.set(keyOf(metadata), fresh);
    return fresh;
  }

  private async read(policy: Policy): Promise<Matched> {
    const matched = this.of(policy);
    if (matched.stored !== undefined) return matched;
    const packed = await this.blobs.get(recordOf(policy.metadata));
    const found = packed && record.parse(JSON.parse((await decompress(packed, MAX_RECORD_BYTES)).toString()));
    const stacks = found?.selectorHash === matched.selectorHash ? found.stacks : undefined;
    for (const stack of stacks ?? []) matched.stacks.add(stack);
    // A record of an earlier selector has to be replaced, even by an empty one.
    matched.stored ??= stacks?.length ?? (found ? -1 : 0);
    return matched;
  }
}

function recordOf({ namespace, name }: Ref): BlobRef {
  return { namespace, name: `terrapulse-${fitName(name)}-covered`, visibility: 'readable' };
}
