import { describeChanges, keyOf, type StackPreview } from '@terrapulse/api';
import { describeGroup, groupByShape, varyingValues, type Shaped } from '@terrapulse/plan-groups';
import { commandFor } from '@terrapulse/text';
import { isDenied } from '../summary';
import type { PreviewDetails } from './details';
import { asDiff, fenced, startOf } from './markdown';

/** Previews that do the same, shown as one folded diff. */
export interface DiffGroup {
  /** The preview whose diff is shown. */
  first: StackPreview;
  size: number;
  plan: string;
  /** The values that differ between the previews, and the names of their Stacks. Empty for a single preview. */
  comparison: string;
}

/** Groups the previews that have a diff by their shape, as `terrapulse review` groups waiting plans. */
export function diffGroups(rows: (StackPreview & { details?: PreviewDetails })[]): DiffGroup[] {
  const shaped = rows.flatMap((row) => {
    const { plan, outline } = row.details ?? {};
    // The caution keeps denied previews out of the other previews' groups.
    return plan ? { row, plan, outline, stack: keyOf(row), cautions: isDenied(row) ? ['denied'] : [] } : [];
  });
  return groupByShape(shaped).map((group) => ({
    first: group[0].row,
    size: group.length,
    plan: group[0].plan,
    comparison: group.length > 1 ? compare(group) : '',
  }));
}

function compare(group: Shaped[]): string {
  const varying = varyingValues(group).flatMap(({ subject, attribute, values }) => [
    `  ${subject}: ${attribute}`,
    ...values.map(({ value, stacks }) => `    ${stacks.join(', ')}: ${value.replaceAll('\n', '\n        ')}`),
  ]);
  const heading = varying.length > 0 ? 'Values that differ:' : 'No changed value differs.';
  return [heading, ...varying, `Stacks: ${group.map(({ stack }) => stack).join(', ')}`].join('\n');
}

/** Returns the group as a folded block, with at most `maxBytes` of its diff and its comparison together. */
export function foldedDiff({ first, size, plan, comparison }: DiffGroup, maxBytes: number): string {
  const { namespace, run: name = '' } = first;
  const start = startOf(plan, Math.max(Math.ceil(maxBytes / 2), maxBytes - Buffer.byteLength(comparison)));
  const values = startOf(comparison, maxBytes - Buffer.byteLength(start));
  return [
    `<details><summary>${titleOf(first, size)}</summary>`,
    fenced('diff', asDiff(start)),
    start !== plan && `The diff is cut short. ${commandFor('plan', { namespace, name })} shows all of it.`,
    values && fenced('text', values),
    values !== comparison &&
      "The list of values and Stacks is cut short. Read a Stack's own diff with `terrapulse plan STACK --pr NUMBER`.",
    '</details>',
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** Of the previews that have a diff, only a denied one has no counts in the PullRequest's status. */
function titleOf(first: StackPreview, size: number): string {
  const [stack, { changes }] = [`<code>${keyOf(first)}</code>`, first];
  if (size === 1) return `${stack}: ${changes ? describeChanges(changes) : 'denied'}`;
  return `${changes ? describeGroup(size, changes) : `${size} denied Stacks`}, such as ${stack}`;
}
