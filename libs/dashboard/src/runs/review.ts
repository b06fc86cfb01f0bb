import { planRef } from '@terrapulse/api';
import { approveGroup, groupIdOf, listWaitingPlans, type GroupApproval, type Review } from '@terrapulse/plan-groups';
import { z } from 'zod';
import type { Caller } from '../caller';
import type { WatchCache } from '../objects/watch-cache';
import { ProblemError } from '../problem';

/** The group that the user saw on the page. */
const shown = z.object({ id: z.string(), plans: z.array(planRef).min(1) });

export function reviewView(caller: Caller, { namespace }: WatchCache): Promise<Review> {
  return listWaitingPlans(caller, { namespace });
}

export async function approveShownGroup(caller: Caller, body: unknown): Promise<GroupApproval> {
  const group = shown.safeParse(body).data;
  if (!group || groupIdOf(group.plans) !== group.id)
    throw new ProblemError('refused', "The plans are not those of the group's id. Nothing was approved.");
  return approveGroup(group.plans, { store: caller.store, approver: await caller.whoAmI() });
}
