import { planRef, RUNS, STACKS } from '@terrapulse/api';
import { approveGroup, groupIdOf, reviewOf, type GroupApproval, type Review } from '@terrapulse/plan-groups';
import { z } from 'zod';
import type { Caller } from '../caller';
import { readableFilesOf } from '../objects/lookup';
import type { Reader } from '../objects/reader';
import { ProblemError } from '../problem';

/** The group that the user saw on the page. */
const shown = z.object({ id: z.string(), plans: z.array(planRef).min(1) });

export async function reviewView(reader: Reader): Promise<Review> {
  const [stacks, runs] = await Promise.all([reader.list(STACKS), reader.list(RUNS)]);
  return reviewOf({ stacks: stacks.objects, runs: runs.objects }, readableFilesOf(reader.caller));
}

export async function approveShownGroup(caller: Caller, body: unknown): Promise<GroupApproval> {
  const group = shown.safeParse(body).data;
  if (!group || groupIdOf(group.plans) !== group.id)
    throw new ProblemError('refused', "The plans are not those of the group's id. Nothing was approved.");
  return approveGroup(group.plans, { store: caller.store, approver: await caller.whoAmI() });
}
