import { fitName, keyOf, ownerReferenceTo, selects, sha256, type Policy, type Ref } from '@terrapulse/api';
import { NAMESPACES, type Store } from '@terrapulse/platform';
import { Blobs, compress, decompress, type BlobRef } from '@terrapulse/storage';
import { MIB } from '@terrapulse/text';
import { z } from 'zod';
import { isNarrowing } from './load';

export type Labels = Record<string, string>;
export type LabelledRef = Ref & { labels?: Labels };

/** A Policy, which need not be stored yet. */
export interface PolicyDraft {
  metadata: Ref & { uid?: string };
  spec: Policy['spec'];
}

/** The Stacks that one `stackSelector` of one Policy has ever matched. */
interface Matched {
  uid: string | undefined;
  selectorHash: string;
  stacks: Set<string>;
  /** How many of them are stored. Unset until the stored ones have been read. */
  stored?: number;
}

const record = z.object({ selectorHash: z.string(), stacks: z.array(z.string()) });
const MAX_RECORD_BYTES = 32 * MIB;

/** Whether a Policy reaches a Stack, apart from what its selectors say. */
export function isInScope({ metadata, spec }: PolicyDraft, stack: Ref, systemNamespace: string): boolean {
  const isOwn = metadata.namespace === stack.namespace;
  const isExcluded = spec.exclude?.some((entry) => entry === keyOf(stack) || (isOwn && entry === stack.name));
  return (isOwn || metadata.namespace === systemNamespace) && isExcluded !== true;
}

/**
 * Decides which Stacks a Policy covers.
 *
 * It remembers which Stacks each Policy's `stackSelector` has matched. Whoever edits a Stack controls its labels, and could
 * otherwise take a label off to get a denied plan applied. The record goes by name, so it also covers a Stack that is
 * deleted and made again. It starts afresh when the selector changes.
 */
export class Coverage {
  private readonly blobs: Blobs;
  private readonly systemNamespace: string;
  private readonly matched = new Map<string, Matched>();

  constructor(store: Store, systemNamespace: string) {
    this.systemNamespace = systemNamespace;
    this.blobs = new Blobs(store);
  }

  /** Records the Stack in memory if its labels match. Call this for every version of every Stack in the Policy's scope. */
  note(policy: Policy, stack: LabelledRef): void {
    const { stackSelector = {} } = policy.spec;
    if (isNarrowing(stackSelector) && selects(stackSelector, stack.labels)) this.of(policy).stacks.add(keyOf(stack));
  }

  /** Returns those of the Stacks that the Policy covers. It reads nothing unless the Policy has a selector. */
  async select(
    policy: PolicyDraft,
    stacks: LabelledRef[],
    labelsOf: (namespace: string) => Promise<Labels>,
  ): Promise<LabelledRef[]> {
    const { stackSelector = {}, namespaceSelector = {} } = policy.spec;
    const earlier = isNarrowing(stackSelector) ? (await this.read(policy)).stacks : undefined;
    const matching = stacks
      .filter((stack) => isInScope(policy, stack, this.systemNamespace))
      .filter((stack) => selects(stackSelector, stack.labels) || earlier?.has(keyOf(stack)));
    // In any other namespace, a namespaceSelector is an error, which must not take the Policy off its own Stacks.
    if (policy.metadata.namespace !== this.systemNamespace || !isNarrowing(namespaceSelector)) return matching;
    const selected = new Set<string>();
    for (const namespace of new Set(matching.map((stack) => stack.namespace)))
      if (selects(namespaceSelector, await labelsOf(namespace))) selected.add(namespace);
    return matching.filter(({ namespace }) => selected.has(namespace));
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

  private of({ metadata, spec }: PolicyDraft): Matched {
    const selectorHash = sha256(JSON.stringify(spec.stackSelector));
    const known = this.matched.get(keyOf(metadata));
    if (known?.selectorHash === selectorHash && known.uid === metadata.uid) return known;
    const fresh = { uid: metadata.uid, selectorHash, stacks: new Set<string>() };
    this.matched.set(keyOf(metadata), fresh);
    return fresh;
  }

  private async read(policy: PolicyDraft): Promise<Matched> {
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

/** The local platform stores no namespaces, so there a namespace has only the label that Kubernetes gives to all. */
export async function labelsOfNamespace(store: Store, name: string): Promise<Labels> {
  const namespace = await store.get(NAMESPACES, { namespace: '', name });
  return { 'kubernetes.io/metadata.name': name, ...namespace?.metadata.labels };
}
