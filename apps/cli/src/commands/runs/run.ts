import { approvePlan, createOneOff, requireWaitingPlanId } from '@terrapulse/actions';
import { describeProblem, keyOf, runSpec, STACKS, validate, type Run, type Stack } from '@terrapulse/api';
import { commandFor } from '@terrapulse/text';
import { connect } from '../../connection/connect';
import { withConnectionFlags } from '../../connection/suggested-commands';
import { describePlan } from '../../format/plan';
import { confirm, isInteractive, print, requireConsent } from '../../io/terminal';
import { findObject } from '../../objects/lookup';
import { followRun } from '../../progress/follow-run';
import { fullNameOf, type Connection, type ConnectionFlags } from '../../connection/connection';

interface RunFlags extends ConnectionFlags {
  planOnly?: boolean;
  refreshOnly?: boolean;
  destroy?: boolean;
  replace?: string[];
  target?: string[];
  yes?: boolean;
  wait?: boolean;
  approve?: boolean;
}

/**
 * Creates a one-off Run: a Run that the user asks for, as opposed to one that the Stack starts by itself. The Run's
 * plan always waits for approval, even with `--yes`.
 */
export async function run(name: string, flags: RunFlags): Promise<number> {
  const { planOnly, refreshOnly, destroy, replace, target: targets } = flags;
  const checked = validate(runSpec, { stack: name, planOnly, refreshOnly, destroy, replace, targets });
  const connection = await connect(flags);
  const stack = await findObject(connection, STACKS, name);
  if (!checked.valid) throw new Error(checked.problems.map(describeProblem).join('; '));
  const fullName = fullNameOf(connection, 'Stack', stack.metadata);
  const replacing = replacedPlanNotice(stack);
  await requireConsent(`Plan ${destroy ? 'to DESTROY the resources of ' : ''}${fullName}?${replacing}`, flags.yes);
  const created = await createOneOff(connection.store, stack.metadata.namespace, checked.value);
  const { metadata } = created;
  print(`Created Run ${keyOf(metadata)} for ${fullName}.${replacing}`);
  if (flags.wait ?? flags.approve ?? isInteractive()) return followAndApprove(connection, created, flags);
  print(
    withConnectionFlags(
      `${commandFor('wait', metadata)} follows it.${planOnly ? '' : ' A plan with changes waits for an approval.'}`,
      connection,
    ),
  );
  return 0;
}

/** Returns a sentence to append if a one-off Run takes the place of the Stack's waiting plan, and otherwise ''. */
export function replacedPlanNotice({ status }: Stack): string {
  const pending = status?.lastRun?.trigger === 'OneOff' ? undefined : status?.pendingPlan;
  return pending ? ` Its waiting plan, ${pending.id}, is made again afterwards, with a new id.` : '';
}

/**
 * Shows the Run's progress and prints its plan. Approves the plan if `--approve` was given or the user agrees at a
 * prompt. Returns the exit code.
 */
export async function followAndApprove(
  connection: Connection,
  { metadata }: Run,
  flags: Pick<RunFlags, 'approve'>,
): Promise<number> {
  const { run: planned, exitCode } = await followRun(connection, metadata);
  if (!planned.status?.plan || exitCode === 1) return exitCode;
  if (!planned.status.approver) print(`\n${await describePlan(connection, planned)}`);
  if (exitCode === 0) return exitCode;
  const planId = requireWaitingPlanId(planned);
  // `--approve` does not approve a plan that Terrapulse has flagged for review (`plan.hold`), because the user gave the
  // flag before seeing why the plan was flagged.
  const given = flags.approve === true && planned.status.plan.hold === undefined;
  if (flags.approve && !given) print('--approve does not cover a plan that is held.');
  if (!given && !(isInteractive() && (await confirm(`Apply ${planId}?`)))) return exitCode;
  await approvePlan(connection, planned, planId);
  return (await followRun(connection, metadata, planned)).exitCode;
}
