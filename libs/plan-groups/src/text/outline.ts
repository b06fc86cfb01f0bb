import { sha256, type Changes } from '@terrapulse/api';
import { messageOf } from '@terrapulse/text';
import type { PlanSection } from '../views';
import { attributesIn, type Attribute } from './attributes';
import { diffNodes } from './diff-tree';
import { OUTPUTS_TITLE, planSections, REMARKS_TITLE } from './plan-sections';

/** A readable plan, split into what it does and the values with which it does that. */
export type Outline =
  | {
      type: 'understood';
      /** Equal for plans that take the same actions on the same addresses and attributes. */
      shape: string;
      /** The values by subject (a resource's address, or "Outputs"), and then by attribute. */
      values: Map<string, Map<string, string>>;
    }
  | { type: 'opaque'; why: string };

/** The sentences that the engines print around every diff, once white space is collapsed. They are not compared. */
const BOILERPLATE = [
  /(?:OpenTofu|Terraform) used the selected providers to generate .{0,600}? will perform the following actions:/,
  /(?:OpenTofu|Terraform) will perform the following actions:/,
  /Plan: (?:\d+ to \w+(?:, |\.))+/,
  /You can apply this plan to save these new output values to the \w+ state, without changing any real infrastructure\./,
];
const COMMENT = /^ ? # /;
const IMPORTED_FROM = /^# \(imported from (.*)\)$/s;
const COUNTED = ['create', 'update', 'replace', 'delete', 'forget', 'move'] as const;

/**
 * Outlines the text of `tofu show PLAN`. The text is masked, so the outline has no secret. `changes` was counted from
 * the plan's JSON. If the text does not account for exactly those changes, it may be cut short or in an unknown format,
 * and the outline is opaque.
 */
export function outlineOf(text: string, changes: Changes): Outline {
  const sections = planSections(text);
  const shape: string[] = [];
  const values = new Map<string, Map<string, string>>();
  try {
    if (!text.endsWith('\n')) throw new Error('it ends in the middle of a line');
    requireCounts(sections, changes);
    for (const section of sections) {
      const attributes = attributesOf(section);
      const names = new Set(attributes.filter((one) => one.changes).map(({ name }) => name));
      if (names.size > 0) shape.push(JSON.stringify([section.action, section.title, [...names].sort()]));
      const subject = section.action === 'drift' ? `${section.title} (changed outside)` : section.title;
      const own = values.get(subject) ?? new Map<string, string>();
      // The elements of a list share a name, and so do resources whose instance keys are masked.
      for (const { name, value } of attributes)
        if (value !== undefined) own.set(name, own.has(name) ? `${own.get(name) ?? ''} ${value}` : value);
      values.set(subject, own);
    }
  } catch (error) {
    return { type: 'opaque', why: `Its text is not understood: ${messageOf(error)}.` };
  }
  return { type: 'understood', shape: sha256(JSON.stringify(shape.sort())), values };
}

/** Returns the remarks that are particular to a plan, such as a warning, or an empty string if there are none. */
export function unusualRemarks({ lines }: PlanSection): string {
  return BOILERPLATE.reduce((rest, usual) => rest.replace(usual, ''), lines.join(' ').replace(/\s+/g, ' ')).trim();
}

function attributesOf(section: PlanSection): Attribute[] {
  const { action, title, lines } = section;
  if (title === OUTPUTS_TITLE) return attributesIn(lines, false);
  if (title === REMARKS_TITLE)
    return [unusualRemarks(section)].filter(Boolean).map((name) => ({ name, changes: true }));
  if (action === 'other') throw new Error('it has an unknown action');
  const start = lines.findIndex((line) => !COMMENT.test(line));
  if (start < 0 || !/\{(?: # .*|\})?$/.test(lines[start] ?? '') || !/^ {0,4}\}$|\{\}$/.test(lines.at(-1) ?? ''))
    throw new Error('the diff of a resource has no end');
  // The line that opens the resource is part of the shape too, because it gives the order of a replacement.
  const heading = lines.slice(0, start + 1).map((line): Attribute => {
    const id = IMPORTED_FROM.exec(line.trim())?.[1];
    return { name: id === undefined ? line.trim() : 'imported from', value: id, changes: true };
  });
  // Nothing is marked in an import or a removal from the state, but the values say which real object is meant.
  return [...heading, ...attributesIn(lines.slice(start + 1, -1), action === 'import' || action === 'forget')];
}

function requireCounts(sections: PlanSection[], changes: Changes): void {
  const isImport = ({ action, lines }: PlanSection): boolean =>
    action === 'import' || lines.some((line) => COMMENT.test(line) && IMPORTED_FROM.test(line.trim()));
  const outputs = diffNodes(sections.find(({ title }) => title === OUTPUTS_TITLE)?.lines ?? []);
  const found: [keyof Changes, number][] = [
    ...COUNTED.map((kind): [keyof Changes, number] => [kind, sections.filter(({ action }) => action === kind).length]),
    ['import', sections.filter(isImport).length],
    ['outputs', outputs.filter(({ mark }) => mark !== '').length],
  ];
  for (const [kind, count] of found)
    if (count !== changes[kind])
      throw new Error(`it shows ${count} of the kind "${kind}", and the saved plan has ${changes[kind]}`);
  if (sections.every(({ title }) => title === REMARKS_TITLE)) throw new Error('it shows no change');
}
