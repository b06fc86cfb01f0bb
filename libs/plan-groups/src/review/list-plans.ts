import {
  ENDED_LABEL,
  isDestructive,
  isLastRun,
  keyOf,
  RUNS,
  sha256,
  STACKS,
  waitsForPerson,
  waitsForWave,
  type PlanRef,
  type Run,
  type Stack,
} from '@terrapulse/api';
import { KeyedSemaphore } from '@terrapulse/controller';
import type { Store } from '@terrapulse/platform';
import { ReadableFiles, type BucketReader } from '@terrapulse/storage';
import { MASK, nameSome } from '@terrapulse/text';
import { describeGroup, groupByShape, varyingValues } from '../text/groups';
import { unusualRemarks } from '../text/outline';
import { planSections, REMARKS_TITLE } from '../text/plan-sections';
import type { PlanGroup, Review } from '../views';
import { stackKeyOf, waitingPrerequisitesOf } from './dependencies';
import { readWaitingPlan, type PlanFiles, type WaitingPlan } from './waiting-plan';

export interface ReviewScope {
  /** Unset means every namespace. */
  namespace: string | undefined;
  /** Tests a Stack's labels. Unset means every Stack. */
  selects?: (labels?: Record<string, string>) => boolean;
}

const CONCURRENT_READS = 16;

/** Lists the plans that wait for a person, grouped by what they do. */
export async function listWaitingPlans(
  { store, bucket }: { store: Store; bucket?: BucketReader },
  { namespace, selects }: ReviewScope,
): Promise<Review> {
  const [stacks, runs] = await Promise.all([
    store.list(STACKS, { namespace }),
    store.list(RUNS, { namespace, withLabel: `!${ENDED_LABEL}` }),
  ]);
  return reviewOf({ stacks, runs, selects }, new ReadableFiles(store, bucket));
}

/** Like `listWaitingPlans`, for a caller that already has the Stacks and their active Runs. */
export async function reviewOf(
  { stacks: all, runs: active, selects = () => true }: { stacks: Stack[]; runs: Run[] } & Pick<ReviewScope, 'selects'>,
  files: PlanFiles,
): Promise<Review> {
  const runs = new Map(active.map((run) => [keyOf(run.metadata), run]));
  const selected = all
    .filter(({ metadata }) => selects(metadata.labels))
    .sort((a, b) => keyOf(a.metadata).localeCompare(keyOf(b.metadata), 'en', { numeric: true }))
    .map((stack) => {
      const { metadata, status } = stack;
      const run = runs.get(keyOf({ namespace: metadata.namespace, name: status?.lastRun?.name ?? '' }));
      return { stack, run: run && isLastRun(status?.lastRun, run) ? run : undefined };
    });
  const reads = new KeyedSemaphore(CONCURRENT_READS);
  const waiting = await Promise.all(
    selected.flatMap(({ stack, run }) => {
      const plan = run?.status?.plan;
      if (!run || !plan || !waitsForPerson(run, stack)) return [];
      return reads.run('', undefined, () => readWaitingPlan({ stack, run, plan }, files));
    }),
  );
  const prerequisites = waitingPrerequisitesOf(all);
  const rank = (group: PlanGroup): number => (group.isDestructive ? 0 : group.cautions.length > 0 ? 1 : 2);
  const groups = groupByShape(waiting)
    .map((members) => groupOf(members, prerequisites))
    .sort((a, b) => rank(a) - rank(b) || b.plans.length - a.plans.length);
  return { groups, notes: notesOnUnlisted(selected) };
}

/** Returns the id of a group of exactly these plans. A plan's id comes from its Run's uid, so it is never reused. */
export function groupIdOf(plans: PlanRef[]): string {
  const members = plans.map(({ namespace, stack, run, planId }) => JSON.stringify([namespace, stack, run, planId]));
  return `group-${sha256(members.sort().join()).slice(0, 16)}`;
}

function groupOf(members: [WaitingPlan, ...WaitingPlan[]], prerequisites: Map<string, string[]>): PlanGroup {
  const [{ changes, cautions, text = '' }] = members;
  const plans = members.map(({ ref }) => ref);
  const own = new Set(plans.map(stackKeyOf));
  const first = [...new Set([...own].flatMap((key) => prerequisites.get(key) ?? []))].filter((key) => !own.has(key));
  const causes = new Set(members.flatMap(({ stoppedBecause }) => stoppedBecause ?? []));
  const hasSecrets = members.length > 1 && (text.includes('(sensitive value)') || text.includes(MASK));
  return {
    id: groupIdOf(plans),
    title: describeGroup(plans.length, changes),
    plans,
    changes,
    isDestructive: isDestructive({ changes }),
    cautions,
    notes: [
      ...[...causes].map((cause) => `An earlier approval stopped: ${cause}`),
      ...(first.length > 0
        ? [`Because of dependencies, approve these plans outside this group first: ${nameSome(first)}.`]
        : []),
      ...(hasSecrets ? ['Sensitive values are hidden, and may differ between these plans.'] : []),
    ],
    diff: planSections(text).filter((section) => section.title !== REMARKS_TITLE || unusualRemarks(section) !== ''),
    varying: varyingValues(members),
  };
}

function notesOnUnlisted(selected: { stack: Stack; run: Run | undefined }[]): string[] {
  const note = (text: string, test: (stack: Stack, run: Run | undefined) => unknown): string[] => {
    const keys = selected.filter(({ stack, run }) => test(stack, run)).map(({ stack }) => keyOf(stack.metadata));
    return keys.length > 0 ? [`${text}: ${nameSome(keys)}.`] : [];
  };
  return [
    ...note(
      'Still planning',
      ({ status }, run) =>
        status?.account?.waitsFor === 'Source' ||
        (run && ['Queued', 'Starting', 'Planning'].includes(run.status?.phase ?? 'Queued')),
    ),
    ...note(
      'These Stacks plan only once their dependencies are Ready, so review again after the apply',
      ({ status }, run) => status?.waitingFor && !run,
    ),
    ...note(
      'Approved, and waiting for an earlier wave',
      (stack, run) => run?.status?.plan && waitsForWave(run, run.status.plan, stack),
    ),
    ...note("Approved, and waiting for a Policy's window", (_, run) => run?.status?.plan?.window),
    ...note('Cannot be applied until a Policy is able to judge the plan', (_, run) => isUnjudged(run)),
    ...note(
      'Failed, with no plan to approve',
      ({ status }, run) => status?.account?.state === 'Failed' && !status.pendingPlan && !isUnjudged(run),
    ),
  ];
}

/** Whether the Run's plan waits because a Policy failed to judge it. */
function isUnjudged(run: Run | undefined): boolean {
  return run?.status?.phase === 'AwaitingApproval' && run.status.failure?.reason === 'PolicyFailed';
}
