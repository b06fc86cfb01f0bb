import { describeProblem, recoverSpec, secretIdProblem, STACKS, validate, type Ref } from '@terrapulse/api';
import { listRuns } from '@terrapulse/storage';
import { z } from 'zod';
import type { Caller } from '../caller';
import { find, readableFilesOf } from '../objects/lookup';
import { ProblemError } from '../problem';

/** Carries out the "Plan now" button: starts a single Run of the Stack, and returns the Run's name. */
export async function planNow(caller: Caller, ref: Ref, _body: unknown, requestKey?: string): Promise<{ run: string }> {
  const { metadata } = await find(caller.store, STACKS, ref);
  if (metadata.deletionTimestamp)
    throw new ProblemError('refused', `Stack ${ref.name} is being deleted, so it takes no one-off Run.`);
  return { run: (await caller.runOnce(metadata, {}, requestKey)).metadata.name };
}

const recoverRequest = z.object({ answers: recoverSpec.default({}) });

/**
 * Starts a recovery Run, which imports what a killed apply left out of the state, and returns the Run's name. `body`
 * has the user's answers for the resources that an earlier recovery could not import.
 */
export async function recover(caller: Caller, ref: Ref, body: unknown, requestKey?: string): Promise<{ run: string }> {
  const checked = validate(recoverRequest, body);
  if (!checked.valid) throw new ProblemError('refused', checked.problems.map(describeProblem).join('; '));
  const { answers } = checked.value;
  // An import id that is a secret must be refused, because anyone who can read Runs would see it. The statuses of
  // earlier Runs show which ids are secret. Read those Runs from the store, because the cache may lack the latest Run.
  const [stack, stored] = await Promise.all([find(caller.store, STACKS, ref), listRuns(caller.store, ref)]);
  const runs = await readableFilesOf(caller).archive.withArchived(stored, () => undefined);
  const problem = secretIdProblem(answers, runs);
  if (problem !== undefined) throw new ProblemError('refused', problem);
  return { run: (await caller.runOnce(stack.metadata, { recover: answers }, requestKey)).metadata.name };
}
