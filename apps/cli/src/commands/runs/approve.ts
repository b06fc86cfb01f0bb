import { approvePlan, requireWaitingPlanId } from '@terrapulse/actions';
import { isFinal, keyOf, RUNS, stackOf, type Run } from '@terrapulse/api';
import { connect } from '../../connection/connect';
import { describePlan } from '../../format/plan';
import { isInteractive, paint, sanitize, print, requireConsent } from '../../io/terminal';
import { findRun } from '../../objects/lookup';
import { waitUntilSettled } from '../../progress/follow-stacks';
import { fullNameOf, type Connection } from '../../connection/connection';
import { approveListed } from './approve-group';
import type { ScopeFlags } from './review';

export async function approve(
  name: string | undefined,
  flags: ScopeFlags & { plan?: string; group?: string; yes?: boolean; wait?: boolean },
): Promise<number> {
  if (flags.group !== undefined) {
    if (name !== undefined) throw new Error('Give either a name or --group, and not both.');
    return approveListed(flags.group, flags);
  }
  if (name === undefined || flags.selector !== undefined || flags.allNamespaces)
    throw new Error(
      'Give the name of one Stack or Run. To approve many plans, run `terrapulse review`, and pass an id to --group.',
    );
  const connection = await connect(flags);
  const run = await findRun(connection, name);
  const waiting = requireWaitingPlanId(run);
  const planId = flags.plan ?? waiting;
  const fullName = fullNameOf(connection, 'Stack', stackOf(run));
  if (planId === waiting && !flags.yes && isInteractive()) {
    print(await describePlan(connection, run));
    await requireConsent(`Apply ${planId} to ${fullName}?`, flags.yes);
  }
  await approvePlan(connection, run, planId);
  print(`Approved ${planId} for ${fullName}.`);
  if (!flags.wait) return 0;
  const exitCode = await waitUntilSettled(connection, [stackOf(run)]);
  const problem = await whyNotApplied(connection, run, planId);
  if (problem === undefined) return exitCode;
  print(paint('red', sanitize(problem)));
  // The plan was not applied, so exit with an error even if `exitCode` is 0, which only means that the Stack is Ready.
  // A Stack can stay Ready if the unapplied plan came from a drift check or from a Run that a user created.
  return exitCode || 1;
}

/**
 * Returns why the approved plan was not applied, or undefined if its Run succeeded or has not ended. This reads the
 * Run, because the Stack's status may already describe a later Run.
 */
async function whyNotApplied({ store }: Connection, { metadata }: Run, planId: string): Promise<string | undefined> {
  const run = await store.get(RUNS, metadata);
  const status = run?.metadata.uid === metadata.uid ? run.status : undefined;
  if (!status || !isFinal(status.phase) || status.phase === 'Succeeded') return undefined;
  const cause = status.failure?.message ?? status.message;
  return status.phase === 'Superseded' || status.failure?.reason === 'PlanStale'
    ? `Plan ${planId} was refused, and nothing of it was applied. ${cause}`
    : `Run ${keyOf(metadata)} did not finish applying ${planId}. ${cause}`;
}
