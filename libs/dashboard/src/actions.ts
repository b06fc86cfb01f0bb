import { isFinal, isLastRun, runOptions, RUNS, stackOf, STACKS, type Ref, type Run } from '@terrapulse/api';
import { z } from 'zod';
import type { Host } from './host';
import { ProblemError } from './problem';
import { find } from './queries';

/** What the page had on screen. A name alone may by now be another Run's. */
const shown = z.object({ uid: z.string(), planId: z.string().optional() });

async function shownRun(host: Host, ref: Ref, body: unknown): Promise<{ run: Run; planId: string | undefined }> {
  const given = shown.safeParse(body).data;
  const run = await find(host, RUNS, ref);
  if (given?.uid === run.metadata.uid) return { run, planId: given.planId };
  throw new ProblemError('refused', `Run ${ref.name} is not the one that was shown. Nothing was changed.`);
}

export async function approve(host: Host, ref: Ref, body: unknown): Promise<object> {
  const { run, planId = 'none' } = await shownRun(host, ref, body);
  await host.approve(run, planId);
  return {};
}

export async function cancel(host: Host, ref: Ref, body: unknown): Promise<object> {
  const { run } = await shownRun(host, ref, body);
  if (isFinal(run.status?.phase)) throw new ProblemError('refused', `Run ${ref.name} has already ended.`);
  await host.cancel(run.metadata);
  return {};
}

/** A Stack that is stuck on this Run tries again by its own rules. Otherwise it takes a one-off Run, whose name is given. */
export async function runAgain(host: Host, ref: Ref, body: unknown): Promise<{ run?: string }> {
  const { run } = await shownRun(host, ref, body);
  const { metadata, status } = await find(host, STACKS, stackOf(run));
  if (isLastRun(status?.lastRun, run) && run.status?.trigger !== 'OneOff' && !status?.settled) {
    await host.retry(metadata);
    return {};
  }
  return { run: (await host.runOnce(metadata, runOptions.parse(run.spec))).metadata.name };
}

export async function planNow(host: Host, ref: Ref): Promise<{ run: string }> {
  return { run: (await host.runOnce((await find(host, STACKS, ref)).metadata, {})).metadata.name };
}
