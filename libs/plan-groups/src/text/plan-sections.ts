import type { PlanAction, PlanSection } from '../views';

/** The order in which sections are shown, with destructive actions first. */
const ORDER: PlanAction[] = [
  'delete',
  'replace',
  'forget',
  'update',
  'create',
  'import',
  'move',
  'read',
  'drift',
  'other',
];

/**
 * In a plan, each resource's diff has a heading such as `# aws_vpc.main will be created`. These patterns tell the
 * action from the end of the heading.
 */
const ENDINGS: [PlanAction, RegExp][] = [
  [
    'replace',
    / (?:(?:is tainted, so (?:it )?)?must be replaced|will be replaced(?:, as requested| due to changes in replace_triggered_by)?)$/,
  ],
  ['delete', / will be destroyed$/],
  [
    'forget',
    / will (?:no longer be managed by \w+(?:, but will not be destroyed)?|be removed from the \w+ state but will not be destroyed)$/,
  ],
  ['update', / will be updated in-place$/],
  ['create', / will be created$/],
  ['import', / will be imported$/],
  ['read', / will be read during apply$/],
  ['drift', / has (?:changed|been deleted)$/],
  // The text after "has moved to" must have balanced quotes. Otherwise the pattern could match those words inside a
  // quoted key of the old address, as in `a.b["x has moved to y"]`.
  ['move', / has moved to (?:[^"\\]|"(?:[^"\\]|\\.)*")*$/],
];
/** The action for each symbol in front of `resource "..."`. This is the fallback for a heading with unknown wording. */
const SYMBOLS: Record<string, PlanAction | undefined> = {
  '-/+': 'replace',
  '+/-': 'replace',
  '-': 'delete',
  '~': 'update',
  '+': 'create',
};

export const OUTPUTS_TITLE = 'Outputs';
export const REMARKS_TITLE = "The engine's remarks";

const HEADING = /^ ? # [^(]/;
const OUTPUTS_HEADING = 'Changes to Outputs:';
/**
 * Matches a line that continues a resource's diff: it is empty, is indented, or starts with a symbol such as `-/+`.
 * OpenTofu does not indent the brace that ends the diff of a resource that it forgets.
 */
const PART_OF_A_DIFF = /^(\}?$|\s|[-+./]{3} )/;
const RESOURCE_LINE = /^ {0,2}(\S+) (?:resource|data) "/;

/**
 * Splits the text of `tofu show PLAN` into one section per resource, one for outputs, and one for all other lines, so
 * that no line is lost. A value cannot be mistaken for a heading, because the engines indent values deeper than
 * headings.
 */
export function planSections(text: string): PlanSection[] {
  const sections: PlanSection[] = [];
  const rest: string[] = [];
  let current: PlanSection | undefined;
  for (const line of text.split('\n')) {
    if (HEADING.test(line) && !isInHeading(current)) sections.push((current = sectionFor(line)));
    else if (line === OUTPUTS_HEADING) sections.push((current = { action: 'other', title: OUTPUTS_TITLE, lines: [] }));
    else if (!PART_OF_A_DIFF.test(line)) current = undefined;
    if (line === OUTPUTS_HEADING) continue;
    (current?.lines ?? rest).push(line);
    const symbol = current?.action === 'other' ? RESOURCE_LINE.exec(line)?.[1] : undefined;
    if (current && symbol !== undefined) current.action = SYMBOLS[symbol] ?? 'other';
  }
  sections.push({ action: 'other', title: REMARKS_TITLE, lines: rest });
  return sections
    .map((section) => ({ ...section, lines: withoutBlankEnds(section.lines) }))
    .filter(({ lines }) => lines.length > 0)
    .sort((a, b) => ORDER.indexOf(a.action) - ORDER.indexOf(b.action));
}

function isInHeading(section: PlanSection | undefined): boolean {
  return /^ ? # /.test(section?.lines.at(-1) ?? '');
}

function sectionFor(line: string): PlanSection {
  const heading = line.trimStart().slice(2);
  const [action = 'other', ending = /$/] = ENDINGS.find(([, pattern]) => pattern.test(heading)) ?? [];
  return { action, title: heading.replace(ending, ''), lines: [] };
}

function withoutBlankEnds(lines: string[]): string[] {
  return lines.slice(Math.max(0, lines.findIndex(Boolean)), lines.findLastIndex(Boolean) + 1);
}
