import { hasBegunApply, isFinal, keyOf, RUNS } from '@terrapulse/api';
import { modify } from '@terrapulse/platform';
import { findRun } from '../lookup';
import { connect, type TargetFlags } from '../target';
import { print, requireConsent } from '../terminal';

export async function cancel(name: string, flags: TargetFlags & { yes?: boolean }): Promise<number> {
  const target = await connect(flags);
  const { metadata, status } = await findRun(target, name);
  const where = `Run ${keyOf(metadata)} (${target.description})`;
  if (!isFinal(status?.phase)) await requireConsent(`Cancel ${where}?`, flags.yes);
  const run = await modify(target.store, RUNS, metadata, (current) =>
    isFinal(current.status?.phase) ? undefined : { ...current, spec: { ...current.spec, cancel: true } },
  );
  if (!run || isFinal(run.status?.phase))
    throw new Error(`${where} has already ended: ${run?.status?.phase ?? 'it was deleted'}.`);
  print(
    `Cancelled ${where}.${hasBegunApply(run.status) ? ' It ends once its agent has stopped the engine, which saves its state first.' : ''}`,
  );
  return 0;
}
