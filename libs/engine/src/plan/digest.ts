// Reduces a plan to hashes, so that the control plane can tell whether two plans do the same. The plans' files cannot
// be compared, because each has the time at which it was made.
import { createHash } from 'node:crypto';
import type { Choice, JsonPath } from '../output/json-scan';
import { plannedChangeOf, type ResourceChange } from './change';
import type { PlanJson } from './json';

export interface DigestItem {
  subject: string;
  action?: string;
  digest: string;
  attributes?: Record<string, string>;
}

type Attributes = Record<string, unknown> | null | undefined;
type Change = ResourceChange['change'] & { before?: Attributes; after?: Attributes; after_unknown?: Attributes };

/** Only this many changes get a hash for each attribute, which keeps the digest of a large plan small. */
const MAX_DETAILED_CHANGES = 500;
/** The sections of a plan's JSON that are hashed whole, with the name under which users see each. */
const WHOLE_SECTIONS: Record<string, string | undefined> = {
  variables: 'The variables',
  action_invocations: 'The actions to invoke',
  deferred_changes: 'The deferred changes',
};

export const hashOf = (text: string): string => createHash('sha256').update(text).digest('hex');

/** Returns an item for each change in a plan, and one for its variables. The hashes have no key, and so are secret. */
export async function digestChanges(json: Pick<PlanJson, 'scan'>): Promise<DigestItem[]> {
  const items: DigestItem[] = [];
  for await (const { path, text } of json.scan(choose)) {
    const [section = '', member] = path;
    const whole = WHOLE_SECTIONS[section];
    const digest = hashOf(text);
    if (whole !== undefined) {
      const attributes = section === 'variables' ? hashEach(JSON.parse(text) as Attributes) : undefined;
      items.push({ subject: whole, digest, attributes });
    } else if (section === 'output_changes') {
      const action = (JSON.parse(text) as Change).actions.join();
      if (action !== 'no-op') items.push({ subject: `output.${String(member)}`, action, digest });
    } else {
      const resource = JSON.parse(text) as ResourceChange & { change: Change };
      const action = plannedChangeOf(resource)?.action;
      const attributes = items.length < MAX_DETAILED_CHANGES ? changedAttributes(resource.change) : undefined;
      const subject = resource.deposed ? `${resource.address} (deposed ${resource.deposed})` : resource.address;
      if (action !== undefined) items.push({ subject, action, digest, attributes });
    }
  }
  return items;
}

function choose([section = '', member]: JsonPath): Choice {
  if (Object.hasOwn(WHOLE_SECTIONS, section)) return 'take';
  if (section !== 'resource_changes' && section !== 'output_changes') return 'skip';
  return member === undefined ? 'enter' : 'take';
}

function changedAttributes({ before, after, after_unknown: unknown }: Change): Record<string, string> {
  const names = new Set([before, after, unknown].flatMap((values) => Object.keys(values ?? {})));
  const pairs = [...names].map((name) => [name, [before?.[name] ?? null, after?.[name] ?? null]] as const);
  return hashEach(
    Object.fromEntries(pairs.filter(([, [old, planned]]) => JSON.stringify(old) !== JSON.stringify(planned))),
  );
}

export function hashEach(values: Attributes): Record<string, string> {
  return Object.fromEntries(
    Object.entries(values ?? {}).map(([name, value]) => [name, hashOf(JSON.stringify(value ?? null))]),
  );
}
