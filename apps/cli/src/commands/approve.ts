import { stackOf } from '@terrapulse/api';
import { approvePlan, waitingPlanOf } from '../approval';
import { findRun } from '../lookup';
import { waitUntilSettled } from '../progress/wait';
import { connect, nameOn, type TargetFlags } from '../target';
import { isInteractive, print, requireConsent } from '../terminal';
import { describePlan } from './plan';

export async function approve(
  name: string,
  flags: TargetFlags & { plan?: string; yes?: boolean; wait?: boolean },
): Promise<number> {
  const target = await connect(flags);
  const run = await findRun(target, name);
  const waiting = waitingPlanOf(run);
  const planId = flags.plan ?? waiting;
  const where = nameOn(target, 'Stack', stackOf(run));
  if (planId === waiting && !flags.yes && isInteractive()) {
    print(await describePlan(target, run));
    await requireConsent(`Apply ${planId} to ${where}?`, flags.yes);
  }
  await approvePlan(target, run, planId);
  print(`Approved ${planId} for ${where}.`);
  return flags.wait ? waitUntilSettled(target, [stackOf(run)]) : 0;
}
