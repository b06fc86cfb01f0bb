import { randomUUID } from 'node:crypto';
import {
  dependenciesOf,
  hasBegunApply,
  isBlockedBySuspension,
  keyOf,
  MAX_AWAITED_PLANS,
  refOf,
  RUNS,
  STACKS,
  waitsForPerson,
  type AwaitedPlan,
  type PlanRef,
  type Stack,
  type Wave,
} from '@terrapulse/api';
import { KeyedSemaphore } from '@terrapulse/controller';
import { isStoreError, retryOnConflict, type Store } from '@terrapulse/platform';
import { messageOf } from '@terrapulse/text';
import type { GroupApproval } from '../views';
import { prerequisitesOf, stackKeyOf } from './dependencies';

/** One plan goes first, so that a change which fails everywhere fails once. The last size repeats. */
const WAVE_SIZES = [1, 5, 25];
const CONCURRENT_READS = 16;

interface Approver {
  store: Store;
  approver: string;
}

/** Why a plan was not approved. If it is `isApplied` already, the plans of its dependants may go ahead. */
interface Refusal {
  why: string;
  isApplied?: boolean;
}

/**
 * Approves exactly these saved plans, in waves that the control plane enforces. A plan that no longer waits, or that
 * the user may not approve, is skipped, and so are the plans of the Stacks that depend on its Stack.
 *
 * The waves are filled as the approvals are written, so an approval waits only for plans that really were approved.
 * If this is interrupted, the approved plans still apply in order, and the others go on waiting.
 */
export async function approveGroup(plans: PlanRef[], { store, approver }: Approver): Promise<GroupApproval> {
  const stacks = await readWithDependencies(plans.map(stackKeyOf), store);
  const before = prerequisitesOf(plans, stacks);
  // Indirect prerequisites are included, so a plan has more than any of its prerequisites has, and comes after them.
  const ordered = plans.toSorted((a, b) => (before.get(a)?.size ?? 0) - (before.get(b)?.size ?? 0));
  const rollout = randomUUID();
  const { waves, skipped }: GroupApproval = { waves: [], skipped: [] };
  const unapplied: PlanRef[] = [];
  for (const [index, plan] of ordered.entries()) {
    const isPrerequisite = (other: PlanRef): boolean => before.get(plan)?.has(other) === true;
    const wave = { rollout, ...placeIn(waves, isPrerequisite) };
    const missing = unapplied.find(isPrerequisite);
    try {
      const refusal: Refusal | undefined = missing
        ? { why: `It must follow the plan of Stack ${stackKeyOf(missing)}, which was not approved.` }
        : await approveInWave(plan, { wave, stack: stacks.get(stackKeyOf(plan)), store, approver });
      if (refusal) skipped.push({ plan, why: refusal.why });
      else (waves[wave.number - 1] ??= []).push(plan);
      if (refusal && !refusal.isApplied) unapplied.push(plan);
    } catch (error) {
      // The write may have taken effect. No later wave would wait for that plan, so no later plan is approved.
      skipped.push({ plan, why: `Its approval may not have been stored: ${messageOf(error)}` });
      skipped.push(...ordered.slice(index + 1).map((rest) => ({ plan: rest, why: 'Approving stopped at an error.' })));
      break;
    }
  }
  return { waves, skipped };
}

/** Returns the wave for the next plan: the last one, unless that is full or has one of its prerequisites. */
function placeIn(waves: PlanRef[][], isPrerequisite: (other: PlanRef) => boolean): Omit<Wave, 'rollout'> {
  const last = waves.at(-1);
  const size = WAVE_SIZES[Math.min(waves.length, WAVE_SIZES.length) - 1] ?? 0;
  const number = last && last.length < size && !last.some(isPrerequisite) ? waves.length : waves.length + 1;
  const required = waves.flat().filter(isPrerequisite);
  const previous = (waves[number - 2] ?? []).filter((other) => !required.includes(other));
  return { number, after: [...previous, ...required.map((other): AwaitedPlan => ({ ...other, required: true }))] };
}

async function approveInWave(
  { namespace, run: name, planId }: PlanRef,
  { wave, stack, store, approver }: Approver & { wave: Wave; stack: Stack | undefined },
): Promise<Refusal | undefined> {
  if (wave.after.length > MAX_AWAITED_PLANS)
    return { why: 'It depends on too many Stacks of this group. Approve it once they are applied.' };
  try {
    return await retryOnConflict(async () => {
      const run = await store.get(RUNS, { namespace, name });
      const status = run?.status;
      if (!run || status?.plan?.id !== planId) return { why: 'Its Run is gone.' };
      if (status.phase === 'Succeeded' && hasBegunApply(status))
        return { why: 'It is applied already.', isApplied: true };
      if (status.phase === 'Superseded') return { why: `It was replaced after the listing. ${status.message}` };
      if (status.phase !== 'AwaitingApproval') return { why: `It no longer waits: Run ${name} is ${status.phase}.` };
      if (!waitsForPerson(run, stack)) return { why: 'It is approved already.' };
      if (isBlockedBySuspension(run, stack)) return { why: 'Its Stack is suspended.' };
      await store.update(RUNS, { ...run, spec: { ...run.spec, approval: { planId, approver, wave } } });
      return undefined;
    });
  } catch (error) {
    if (!isStoreError(error, 'Forbidden')) throw error;
    return { why: `You may not approve it in namespace ${namespace}: ${messageOf(error)}` };
  }
}

/** Reads the Stacks and all that they depend on, except those that the user may not read. */
async function readWithDependencies(keys: string[], store: Store): Promise<Map<string, Stack>> {
  const [stacks, asked, reads] = [new Map<string, Stack>(), new Set<string>(), new KeyedSemaphore(CONCURRENT_READS)];
  const visit = async (key: string): Promise<void> => {
    if (asked.has(key)) return;
    asked.add(key);
    const stack = await reads
      .run('', undefined, () => store.get(STACKS, refOf(key)))
      .catch((error: unknown) => {
        if (!isStoreError(error, 'Forbidden')) throw error;
        return undefined;
      });
    if (!stack) return;
    stacks.set(key, stack);
    await Promise.all(dependenciesOf(stack).map((dependency) => visit(keyOf(dependency))));
  };
  await Promise.all(keys.map(visit));
  return stacks;
}
