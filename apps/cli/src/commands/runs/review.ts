import { listWaitingPlans, type ReviewScope } from '@terrapulse/plan-groups';
import { count, messageOf, shellQuoted } from '@terrapulse/text';
import { describeScope, labelTestOf, namespaceOf, type SelectorFlags } from '../../args/selector';
import { connect } from '../../connection/connect';
import type { Connection, ConnectionFlags } from '../../connection/connection';
import { groupLines } from '../../format/review';
import { oneLine, paint, print } from '../../io/terminal';
import { rememberGroups } from '../../objects/listings';

export type ScopeFlags = ConnectionFlags & SelectorFlags;

export async function review(flags: ScopeFlags & { output?: 'json' }): Promise<number> {
  const connection = await connect(flags);
  const listing = await listWaitingPlans(connection, scopeOf(flags, connection));
  const { groups, notes } = listing;
  const approvable = groups.filter(({ diff }) => diff.length > 0);
  if (approvable.length > 0)
    await rememberGroups(approvable).catch((error: unknown) =>
      console.error(`The listing was not saved, so a group's id works only while it is unchanged: ${messageOf(error)}`),
    );
  if (flags.output) {
    print(JSON.stringify(listing, null, 2));
    return 0;
  }
  for (const group of groups) {
    const command = `terrapulse approve --group ${group.id}${scopeFlagsOf(flags, connection)}`;
    const advice = approvable.includes(group) ? ['', `  To apply: \`${command}\``] : [];
    print([...groupLines(group, connection), ...advice, ''].join('\n'));
  }
  const total = groups.reduce((sum, { plans }) => sum + plans.length, 0);
  if (total === 0) print(`No plan is waiting for approval ${describeScope(connection, flags)}.`);
  else print(paint('bold', `${count(total, 'plan')} waiting, in ${count(groups.length, 'group')}.`));
  // The destructive groups are printed first, and may have scrolled out of sight.
  if (groups.length > 1)
    for (const { id, title, isDestructive, cautions } of groups)
      print(`  ${id}: ${title}${isDestructive ? ' (destructive)' : cautions.length > 0 ? ' (see its caution)' : ''}`);
  for (const note of notes) print(oneLine(note));
  return 0;
}

export function scopeOf(flags: ScopeFlags, connection: Connection): ReviewScope {
  return { namespace: namespaceOf(connection, flags), selects: labelTestOf(flags) };
}

/** Returns the flags with which another command reaches the same Stacks. */
export function scopeFlagsOf({ selector, allNamespaces, namespace }: ScopeFlags, connection: Connection): string {
  const where = allNamespaces ? ' -A' : namespace === undefined ? '' : ` -n ${namespace}`;
  return `${selector === undefined ? '' : ` -l ${shellQuoted(selector)}`}${where}${connection.flags}`;
}
