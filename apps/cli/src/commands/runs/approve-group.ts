import type { PlanRef } from '@terrapulse/api';
import { approveGroup, listWaitingPlans } from '@terrapulse/plan-groups';
import { count } from '@terrapulse/text';
import { connect } from '../../connection/connect';
import type { Connection } from '../../connection/connection';
import { nameLines, stackLabel } from '../../format/review';
import { oneLine, paint, print, requireConsent } from '../../io/terminal';
import { recallGroup } from '../../objects/listings';
import { followWaves } from '../../progress/follow-waves';
import { scopeFlagsOf, scopeOf, type ScopeFlags } from './review';

/** Carries out `approve --group`. Returns 0 only if every plan was approved and, with `--wait`, applied. */
export async function approveListed(
  id: string,
  flags: ScopeFlags & { yes?: boolean; wait?: boolean },
): Promise<number> {
  if (!/^group-[0-9a-f]{16}$/.test(id))
    throw new Error(`"${oneLine(id)}" is not the id of a group. \`terrapulse review\` prints the ids.`);
  const connection = await connect(flags);
  const reviewCommand = `\`terrapulse review${scopeFlagsOf(flags, connection)}\``;
  const plans = (await recallGroup(id)) ?? (await findGroup(id, flags, connection));
  if (!plans)
    throw new Error(
      `No group of waiting plans has the id ${id}, so nothing was approved. A plan may have been replaced or added since the listing. Run ${reviewCommand} again.`,
    );
  const labels = (some: PlanRef[]): string[] => some.map((plan) => stackLabel(plan, connection));
  await requireConsent(
    `${nameLines('Stacks:', labels(plans)).join('\n')}\nApply ${count(plans.length, 'plan')} of ${id} (${connection.description})?`,
    flags.yes,
  );
  const { waves, skipped } = await approveGroup(plans, {
    store: connection.store,
    approver: await connection.whoAmI(),
  });
  const approved = waves.flat().length;
  print(`Approved ${approved} of ${count(plans.length, 'plan')} of ${id} (${connection.description}).`);
  for (const [index, wave] of waves.entries()) print(nameLines(`  Wave ${index + 1}:`, labels(wave)).join('\n'));
  for (const { plan, why } of skipped)
    print(paint('yellow', `Not approved: ${plan.planId} of ${stackLabel(plan, connection)}. ${oneLine(why)}`));
  const applied = flags.wait ? await followWaves(connection, waves) : approved;
  if (flags.wait) print(`Applied ${applied} of ${count(plans.length, 'plan')}.`);
  if (applied === plans.length) return 0;
  print(`${reviewCommand} shows what still waits.`);
  return 1;
}

/** Finds a group that was listed on another machine, which works as long as it has exactly the same plans. */
async function findGroup(id: string, flags: ScopeFlags, connection: Connection): Promise<PlanRef[] | undefined> {
  const { groups } = await listWaitingPlans(connection, scopeOf(flags, connection));
  return groups.find((group) => group.id === id && group.diff.length > 0)?.plans;
}
