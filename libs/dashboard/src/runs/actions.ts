import { isWrittenFor } from '@terrapulse/actions';
import { isFinal, runOptions, stackOf, STACKS, type Ref, type Run } from '@terrapulse/api';
import { z } from 'zod';
import type { Caller } from '../caller';
import { findCurrentRun } from '../objects/lookup';
import { ProblemError } from '../problem';
import { rerunOf } from './rerun';

/**
 * Identifies the Run and the plan that the user saw on the page. The uid is needed because a newer Run may have the
 * same name.
 */
const shown = z.object({ uid: z.string(), planId: z.string().optional(), unreviewed: z.string().optional() });
type Shown = z.infer<typeof shown>;

async function shownRun(caller: Caller, ref: Ref, body: unknown): Promise<Shown & { run: Run }> {
  const given = shown.safeParse(body).data;
  const run = await findCurrentRun(caller, ref);
  if (given?.uid === run.metadata.uid) return { ...given, run };
  throw new ProblemError('refused', `Run ${ref.name} is not the one that was shown. Nothing was changed.`);
}

export async function approve(caller: Caller, ref: Ref, body: unknown): Promise<object> {
  const { run, planId = 'none' } = await shownRun(caller, ref, body);
  await caller.approve(run, planId);
  return {};
}

export async function cancel(caller: Caller, ref: Ref, body: unknown): Promise<object> {
  const { run } = await shownRun(caller, ref, body);
  if (isFinal(run.status?.phase)) throw new ProblemError('refused', `Run ${ref.name} has already ended.`);
  await caller.cancel(run.metadata);
  return {};
}

/**
 * Carries out the "Run again" button. Either asks the Stack to retry, or creates a separate (one-off) Run and returns
 * that Run's name.
 *
 * A retry may be applied without review, for example in the approval mode `Auto`. The page must warn the user of that
 * first. It confirms the warning by sending the reason that it showed, such as `Auto`, in the body's field
 * `unreviewed`. Such a retry is refused if the field is missing or does not match the current reason.
 */
export async function runAgain(
  caller: Caller,
  ref: Ref,
  body: unknown,
  requestKey?: string,
): Promise<{ run?: string }> {
  const { run, unreviewed } = await shownRun(caller, ref, body);
  const stack = stackOf(run);
  const current = await caller.store.get(STACKS, stack);
  // A retry moves the Stack on to a new Run, so a repeat of its request would otherwise create a one-off Run too.
  if (current && isWrittenFor(current, requestKey)) return {};
  const rerun = rerunOf(run, current);
  switch (rerun.type) {
    case 'refused':
      throw new ProblemError('refused', rerun.why);
    case 'oneOff':
      return {
        run: (await caller.runOnce(stack, { ...runOptions.parse(run.spec), recover: run.spec.recover }, requestKey))
          .metadata.name,
      };
    case 'retry':
      if (rerun.unreviewed !== undefined && rerun.unreviewed !== unreviewed)
        throw new ProblemError(
          'refused',
          'The Stack has changed, and would now apply without review. Nothing was started.',
        );
      await caller.retry(stack, requestKey);
      return {};
  }
}
