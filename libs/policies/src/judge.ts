import { setImmediate as nextTurn } from 'node:timers/promises';
import { sha256, type PolicyFinding, type PolicyVerdict } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { Masker } from '@terrapulse/masking';
import { clip } from '@terrapulse/text';
import type { PolicyInput } from './input';
import { naming, policyFailureIn, type LoadedPolicy } from './load';
import type { Rego, Turn } from './rego/rego';
import { protectedRemovals } from './rules/protect';

/** What rules find in `data.terrapulse`. */
export interface PlanContext {
  stack: { namespace: string; name: string; labels: Record<string, string> };
  run: { name?: string; trigger?: string; revision?: string; destroy: boolean };
}

const SEVERITY: PolicyFinding['effect'][] = ['Deny', 'Hold', 'Warn'];
const MAX_FINDINGS = 50;
const MAX_MESSAGE_LENGTH = 500;
/** Masking a large secret takes long, so the event loop gets a turn after this many of its parts. */
const PARTS_IN_A_TURN = 200;

/** Returns a hash of the Policies' rules, and of the Stack's labels if Rego can read them. It is undefined without rules. */
export function rulesHashOf(policies: LoadedPolicy[], labels: Record<string, string> = {}): string | undefined {
  const hashes = policies.flatMap(({ key, rulesHash }) => (rulesHash === undefined ? [] : `${key} ${rulesHash}`));
  const read = policies.some(({ rego }) => rego) ? Object.entries(labels).sort() : [];
  return hashes.length > 0 ? sha256(JSON.stringify([hashes.sort(), read])).slice(0, 16) : undefined;
}

/** Judges one plan by all the Policies. Throws `PolicyFailed` if one of them cannot. No result contains a secret. */
export async function judgePlan(
  policies: LoadedPolicy[],
  { input, context }: { input: PolicyInput; context: PlanContext },
  { rego, turn }: { rego: Rego; turn: Turn },
): Promise<PolicyVerdict> {
  const { plan, removals } = input;
  const judging = policies.filter(({ rulesHash }) => rulesHash !== undefined);
  const found: PolicyFinding[] = [];
  try {
    for (const { key: policy, rego: source, protect = [] } of judging) {
      for (const message of await protectedRemovals(protect, removals)) found.push({ policy, effect: 'Hold', message });
      const messages = source && plan ? await naming(policy, () => rego.evaluate(source, { plan, context }, turn)) : [];
      for (const message of messages) found.push({ policy, ...message });
    }
  } catch (error) {
    const { message, evidence, hint } = policyFailureIn(error);
    const { mask } = await maskerFor(input);
    throw new FailureError('PolicyFailed', { message: mask(message), evidence: evidence.map(mask), hint });
  }
  const distinct = [...new Map(found.map((finding) => [JSON.stringify(finding), finding])).values()];
  const first = distinct.sort((a, b) => SEVERITY.indexOf(a.effect) - SEVERITY.indexOf(b.effect)).slice(0, MAX_FINDINGS);
  const masker = first.length > 0 ? await maskerFor(input) : new Masker();
  return {
    policies: judging.map(({ key }) => key).sort(),
    rulesHash: rulesHashOf(judging, context.stack.labels) ?? '',
    findings: first.map(({ message, ...rest }) => ({
      ...rest,
      message: clip(masker.mask(message), MAX_MESSAGE_LENGTH),
    })),
    omitted: distinct.length - first.length || undefined,
  };
}

async function maskerFor({ secrets, readable }: PolicyInput): Promise<Masker> {
  const masker = new Masker();
  let parts = 0;
  // Rules often change the case of a value before they compare and quote it.
  for (const secret of secrets.flatMap((one) => [one, one.toLowerCase(), one.toUpperCase()])) {
    const steps = masker.addInSteps(secret);
    while (!steps.next().done) if (++parts % PARTS_IN_A_TURN === 0) await nextTurn();
  }
  masker.keepReadable(readable);
  return masker;
}
