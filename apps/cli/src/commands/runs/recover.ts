import { approvePlan, createOneOff, requireWaitingPlanId } from '@terrapulse/actions';
import { describeProblem, keyOf, runSpec, secretIdProblem, STACKS, validate, type RecoverSpec } from '@terrapulse/api';
import { listRuns } from '@terrapulse/storage';
import { commandFor } from '@terrapulse/text';
import { connect } from '../../connection/connect';
import { withConnectionFlags } from '../../connection/suggested-commands';
import { describePlan } from '../../format/plan';
import { confirm, isInteractive, print, requireConsent } from '../../io/terminal';
import { findObject, withArchived } from '../../objects/lookup';
import { followRun } from '../../progress/follow-run';
import { fullNameOf, type ConnectionFlags } from '../../connection/connection';

interface RecoverFlags extends ConnectionFlags {
  id?: string[];
  create?: string[];
  yes?: boolean;
}

/**
 * Starts a Run that plans to import the resources that a killed apply created but did not record in the state. Shows
 * the plan, and then asks the user whether to apply it. `--yes` does not answer that question.
 */
export async function recover(name: string, flags: RecoverFlags): Promise<number> {
  const answers = answersOf(flags);
  const connection = await connect(flags);
  const { store, namespace } = connection;
  const stack = await findObject(connection, STACKS, name);
  const checked = validate(runSpec, { stack: name, recover: answers });
  if (!checked.valid) throw new Error(checked.problems.map(describeProblem).join('; '));
  const earlier = await withArchived(connection, await listRuns(connection.store, stack.metadata));
  const secret = secretIdProblem(answers, earlier);
  if (secret !== undefined) throw new Error(`${secret} Nothing was changed.`);
  const fullName = fullNameOf(connection, 'Stack', stack.metadata);
  const pending = stack.status?.pendingPlan;
  const replacing = pending ? ` It takes the place of the waiting plan, ${pending.id}.` : '';
  await requireConsent(`Plan the recovery of ${fullName}?${replacing}`, flags.yes);
  const { metadata } = await createOneOff(store, namespace, checked.value);
  print(`Created Run ${keyOf(metadata)} for ${fullName}.`);

  let { run, exitCode } = await followRun(connection, metadata);
  if (exitCode === 1) return exitCode;
  print(`\n${await describePlan(connection, run)}`);
  if (exitCode === 2 && isInteractive() && (await confirm(`Apply ${requireWaitingPlanId(run)}?`))) {
    await approvePlan(connection, run, requireWaitingPlanId(run));
    ({ run, exitCode } = await followRun(connection, metadata, run));
    if (exitCode === 0 && !run.status?.recovery?.complete)
      print(
        withConnectionFlags(
          `The state is still in doubt. Run ${commandFor('recover', stack.metadata)} again.`,
          connection,
        ),
      );
  }
  if (exitCode === 0 && run.status?.plan && run.status.options?.planOnly) {
    print("The Stack's approval.mode is PlanOnly, so nothing is imported. Change that, and recover again.");
    return 2;
  }
  return exitCode === 0 && !run.status?.recovery?.complete ? 2 : exitCode;
}

/** Converts the `--id` and `--create` flags into the Run's `spec.recover`. */
export function answersOf({ id = [], create }: Pick<RecoverFlags, 'id' | 'create'>): RecoverSpec {
  const pairs = id.map((flag): [string, string] => {
    // Split ADDRESS=ID at the first "=" outside quotes. The address may have "=" in a quoted key, as in `a.b["x=y"]`,
    // and the id may contain "=" too.
    const [, address, value] = /^((?:[^="]|"(?:[^"\\]|\\.)*")+)=(.+)$/s.exec(flag) ?? [];
    if (address === undefined || value === undefined)
      throw new Error('--id takes ADDRESS=ID, such as aws_vpc.main=vpc-0a1b2c.');
    return [address, value];
  });
  const named = [...pairs.map(([address]) => address), ...new Set(create)];
  const twice = named.find((address, index) => named.indexOf(address) !== index);
  if (twice !== undefined) throw new Error(`${twice} is named twice. Give it one --id, or --create.`);
  return { ...(pairs.length > 0 && { ids: Object.fromEntries(pairs) }), ...(create && { create }) };
}
