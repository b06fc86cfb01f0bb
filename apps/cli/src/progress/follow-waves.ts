import { setTimeout as delay } from 'node:timers/promises';
import {
  isBlockedBySuspension,
  isFinal,
  RUNS,
  STACKS,
  waitsForPerson,
  waveOf,
  type PlanRef,
  type Run,
  type Stack,
} from '@terrapulse/api';
import { isStoreError } from '@terrapulse/platform';
import { openStates } from '@terrapulse/state';
import { messageOf } from '@terrapulse/text';
import type { Connection } from '../connection/connection';
import { withConnectionFlags } from '../connection/suggested-commands';
import { stackLabel } from '../format/review';
import { describeFailure, oneLine, paint, print } from '../io/terminal';

const POLL_MS = 500;
/** How long a plan may go without news before the command says what it is waiting for. */
const QUIET_MS = 10_000;

interface Progress {
  state: 'applied' | 'notApplied' | 'working';
  lines: string[];
}

/**
 * Prints what becomes of each plan, one wave after another, and returns how many were applied. The Runs are polled by
 * name, because the user may have the right to read several namespaces and yet no right to watch them all.
 */
export async function followWaves(connection: Connection, waves: PlanRef[][]): Promise<number> {
  let applied = 0;
  const follow = async (plan: PlanRef): Promise<void> => {
    const quietUntil = Date.now() + QUIET_MS;
    let shown = '';
    for (;;) {
      const { state, lines } = await readProgress(plan, connection).catch((error: unknown): Progress => {
        if (!isStoreError(error, 'Unavailable')) throw error;
        return { state: 'working', lines: [oneLine(messageOf(error))] };
      });
      const label = paint('bold', stackLabel(plan, connection));
      const text = lines.map((line) => `${label}  ${withConnectionFlags(line, connection)}`).join('\n');
      if (text !== shown && (state !== 'working' || Date.now() > quietUntil)) print((shown = text));
      if (state === 'applied') applied++;
      if (state !== 'working') return;
      await delay(POLL_MS);
    }
  };
  for (const wave of waves) await Promise.all(wave.map(follow));
  return applied;
}

async function readProgress(plan: PlanRef, { store, bucket }: Connection): Promise<Progress> {
  const { namespace, planId } = plan;
  const run = await store.get(RUNS, { namespace, name: plan.run });
  if (run?.status?.plan?.id === planId)
    return progressOf(run, await store.get(STACKS, { namespace, name: plan.stack }));
  // A Run that destroyed a deleted Stack is deleted with it, but the record of applies stays.
  if (await openStates(store, { bucket }).record.hasApplied({ namespace, name: plan.stack }, planId))
    return { state: 'applied', lines: [paint('green', 'Applied')] };
  return notApplied(`Run ${plan.run} has been deleted.`);
}

function progressOf(run: Run, stack: Stack | undefined): Progress {
  const { phase, message = '', failure, plan } = run.status ?? {};
  const { lastRun, blocked } = stack?.status ?? {};
  // Wait for the Stack to see the end of its Run, so that a command which follows this one finds the Stack up to date.
  const isSeen = lastRun?.name !== run.metadata.name || isFinal(lastRun.phase);
  if (isFinal(phase) && isSeen) {
    if (phase === 'Succeeded') return { state: 'applied', lines: [paint('green', oneLine(message))] };
    return failure ? { state: 'notApplied', lines: describeFailure(failure) } : notApplied(message);
  }
  if (waitsForPerson(run, stack)) return notApplied(waveOf(run, plan)?.cause ?? 'Its approval was withdrawn.');
  if (phase === 'AwaitingApproval' && isBlockedBySuspension(run, stack)) return notApplied('Its Stack is suspended.');
  if (phase === 'AwaitingApproval' && plan?.window) return notApplied(`${plan.window.message} It stays approved.`);
  const problem = failure ?? (blocked ? stack?.status?.failure : undefined);
  return { state: 'working', lines: problem ? describeFailure(problem) : [paint('dim', oneLine(message))] };
}

function notApplied(why: string): Progress {
  return { state: 'notApplied', lines: [`${paint('yellow', 'Not applied')}: ${oneLine(why)}`] };
}
