import { keyOf, planRef, RUNS, STACKS, type PlanRef, type PolicyFinding, type Run, type Stack } from '@terrapulse/api';
import { approveGroup, groupIdOf, reviewOf, type GroupApproval } from '@terrapulse/plan-groups';
import { z } from 'zod';
import type { Caller } from '../caller';
import type { Reader } from '../objects/reader';
import { objectionsTo } from '../policies/queries';
import { ProblemError } from '../problem';
import type { ReviewView } from '../views';
import { planText } from './files';

/** The most denied plans that are listed. Each costs a read, because ended Runs are not cached. */
const MAX_DENIED = 50;

/** The group that the user saw on the page. */
const shown = z.object({ id: z.string(), plans: z.array(planRef).min(1) });

export async function reviewView(reader: Reader): Promise<ReviewView> {
  const [{ objects: stacks }, { objects: runs }] = await Promise.all([reader.list(STACKS), reader.list(RUNS)]);
  const review = await reviewOf({ stacks, runs }, { getPlan: (run) => planText(reader, run) });
  const byKey = new Map(runs.map((run) => [keyOf(run.metadata), run]));
  const denied = await deniedAmong(reader, stacks);
  const findings = Object.fromEntries(review.groups.map(({ id, plans }) => [id, findingsOf(plans, byKey)]));
  const approvable: string[] = [];
  for (const namespace of new Set(review.groups.flatMap(({ plans }) => plans.map((plan) => plan.namespace))))
    if (await reader.may({ verb: 'update', type: RUNS, namespace })) approvable.push(namespace);
  // The Review page does not follow changes.
  reader.topics.clear();
  return { ...review, findings, denied, approvable };
}

async function deniedAmong(reader: Reader, stacks: Stack[]): Promise<ReviewView['denied']> {
  const rejected = stacks.filter(({ status }) =>
    [status?.failure, status?.retry?.last].some((failure) => failure?.reason === 'PlanRejected'),
  );
  const found = await Promise.all(
    rejected.slice(0, MAX_DENIED).map(async ({ metadata: { namespace, name }, status }) => {
      if (!status?.lastRun || !(await reader.may({ verb: 'list', type: RUNS, namespace }))) return [];
      const objections = objectionsTo(await reader.get(RUNS, { namespace, name: status.lastRun.name }));
      return objections ? [{ namespace, name, ...objections }] : [];
    }),
  );
  return found.flat();
}

/** Returns each distinct finding once, with the Stacks in whose plans it was found. */
function findingsOf(plans: PlanRef[], runs: Map<string, Run>): ReviewView['findings'][string] {
  const distinct = new Map<string, PolicyFinding & { stacks: string[] }>();
  for (const { namespace, stack, run } of plans)
    for (const finding of runs.get(keyOf({ namespace, name: run }))?.status?.policy?.findings ?? []) {
      const key = JSON.stringify([finding.policy, finding.effect, finding.message]);
      const found = distinct.get(key) ?? { ...finding, stacks: [] };
      found.stacks.push(keyOf({ namespace, name: stack }));
      distinct.set(key, found);
    }
  return [...distinct.values()];
}

export async function approveShownGroup(caller: Caller, body: unknown): Promise<GroupApproval> {
  const group = shown.safeParse(body).data;
  if (!group || groupIdOf(group.plans) !== group.id)
    throw new ProblemError('refused', "The plans are not those of the group's id. Nothing was approved.");
  return approveGroup(group.plans, { store: caller.store, approver: await caller.whoAmI() });
}
