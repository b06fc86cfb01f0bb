import type { PlanRef } from '@terrapulse/api';
import type { PlanGroup, VaryingValue } from '@terrapulse/plan-groups';
import type { Connection } from '../connection/connection';
import { withConnectionFlags } from '../connection/suggested-commands';
import { oneLine, paint, sanitize } from '../io/terminal';

const WIDTH = 116;
/** If the commonest value has more Stacks than this, they are counted. The group's heading has already named them. */
const MAX_NAMED = 10;

/** Returns a Stack's `namespace/name` without the namespace, if that is the one that the command works in. */
const shorten = (key: string, { namespace }: Connection): string =>
  key.startsWith(`${namespace}/`) ? key.slice(namespace.length + 1) : key;

export const stackLabel = ({ namespace, stack }: PlanRef, connection: Connection): string =>
  shorten(`${namespace}/${stack}`, connection);

/** Indents text from a plan. None of it starts at the margin, so it cannot pose as the heading of another group. */
function indented(text: string, columns: number): string[] {
  const lines = sanitize(text).replace(/\p{Bidi_Control}/gu, '\ufffd');
  return lines.split('\n').map((line) => (' '.repeat(columns) + line).trimEnd());
}

/** Lists all the names after `start`, on as many lines as they need. */
export function nameLines(start: string, names: string[]): string[] {
  const lines: string[] = [];
  let line = start;
  for (const [index, name] of names.entries()) {
    if (index > 0 && line.length + name.length > WIDTH) {
      lines.push(line);
      line = ' '.repeat(start.search(/\S/) + 1);
    }
    line += ` ${name}${index < names.length - 1 ? ',' : ''}`;
  }
  return [...lines, line];
}

/** Returns a group as text: its Stacks, the whole diff of one of them, and every value in which the others differ. */
export function groupLines(group: PlanGroup, connection: Connection): string[] {
  const { id, title, plans, isDestructive, cautions, notes, diff, varying } = group;
  const stacks = plans.map((plan) => stackLabel(plan, connection));
  const say = (text: string): string => `  ${withConnectionFlags(oneLine(text), connection)}`;
  const lines = [
    `${paint('bold', `${id}: ${title}`)}${isDestructive ? paint('red', ' (destructive)') : ''}`,
    ...nameLines('  Stacks:', stacks),
    ...cautions.map((caution) => paint('yellow', say(caution))),
    ...notes.map(say),
  ];
  if (plans.length > 1) lines.push('', `  The plan of ${stacks[0] ?? ''}:`);
  for (const { action, title: caption, lines: text } of diff)
    lines.push('', ...(action === 'other' ? indented(`${caption}:`, 4) : []), ...indented(text.join('\n'), 2));
  if (plans.length > 1) lines.push('', varying.length > 0 ? '  Values that differ:' : '  No changed value differs.');
  return [...lines, ...varying.flatMap((value) => varyingLines(value, connection))];
}

function varyingLines({ subject, attribute, values }: VaryingValue, connection: Connection): string[] {
  const rows = values.flatMap(({ value, stacks }, index) => {
    if (index === values.length - 1 && stacks.length > MAX_NAMED)
      return [`      The other ${stacks.length} Stacks:`, ...indented(value, 10)];
    const names = stacks.map((key) => shorten(key, connection));
    const isShort = names.length === 1 && !value.includes('\n');
    return isShort
      ? indented(`${names.join()}: ${value}`, 6)
      : [
          ...nameLines(`      ${names.length === 1 ? '1 Stack' : `${names.length} Stacks`}:`, names),
          ...indented(value, 10),
        ];
  });
  return [paint('cyan', `    ${oneLine(`${subject}: ${attribute}`)}`), ...rows];
}
