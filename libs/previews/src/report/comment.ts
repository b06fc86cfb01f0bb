import {
  caveatsOf,
  describeChanges,
  isDestructive,
  keyOf,
  type MergeOutcome,
  type PullRequestStatus,
  type StackPreview,
} from '@terrapulse/api';
import type { Failure } from '@terrapulse/failures';
import { clip, commandFor } from '@terrapulse/text';
import { failsCheck, isDenied, summarise } from '../summary';
import type { PreviewDetails } from './details';
import { diffGroups, foldedDiff, type DiffGroup } from './diff-groups';
import { code, fenced, prose, startOf } from './markdown';

/** One preview, with the details that were read for it. */
export interface Row extends StackPreview {
  details?: PreviewDetails;
}

/** The most of the comment that each list may take. The diffs share all that is left. */
const SHARES = { destructive: 0.15, failures: 0.2, table: 0.3, notes: 0.15 };
/** A diff that would have less room than this is left out. */
const MIN_DIFF_BYTES = 300;
const OUTCOMES: Record<MergeOutcome['state'], string> = {
  Pending: 'Pending',
  AwaitingApproval: '**Waits for a person**',
  Applying: 'Applying',
  Applied: 'Applied',
  NoChanges: 'Nothing to apply',
  Failed: '**Failed**',
  Overtaken: 'Overtaken by a later commit',
  NotApplied: 'Not applied',
};

/** Returns the comment's Markdown, which has at most `maxBytes`. Each status is of one namespace. Pure. */
export function renderComment(statuses: PullRequestStatus[], rows: Row[], maxBytes: number): string {
  const room = (part: keyof typeof SHARES): number => maxBytes * SHARES[part];
  const top = [
    `### Terrapulse: ${prose(summarise(statuses))}`,
    ...introduction(statuses),
    ...destructiveChanges(rows, room('destructive')),
    ...failures(rows, room('failures')),
    ...table(rows, room('table')),
    ...notes(rows, room('notes')),
  ].join('\n\n');
  const isOpen = statuses.every(({ merge, phase }) => !merge && phase !== 'AwaitingConsent' && phase !== 'Finished');
  const footer = isOpen ? ['<sub>To plan again, comment `terrapulse plan`.</sub>'] : [];
  return [top, ...diffs(rows, maxBytes - bytesOf([top, ...footer])), ...footer].join('\n\n');
}

const bytesOf = (blocks: string[]): number => blocks.reduce((sum, block) => sum + Buffer.byteLength(block) + 2, 0);
const nameOf = (row: Row): string => code(keyOf(row));

/** Returns as many of the first items as fit. `rest` words a last item for the number that were left out. */
function fitting(items: string[], maxBytes: number, rest: (count: number) => string): string[] {
  const count = countThatFit(
    items.map((item) => bytesOf([item])),
    maxBytes - bytesOf([rest(items.length)]),
  );
  return count === items.length ? items : [...items.slice(0, count), rest(items.length - count)];
}

function countThatFit(sizes: number[], maxBytes: number): number {
  let total = 0;
  for (const [index, size] of sizes.entries()) {
    total += size;
    if (total > maxBytes) return index;
  }
  return sizes.length;
}

function introduction(statuses: PullRequestStatus[]): string[] {
  const { head, base, baseBranch = '' } = statuses.find((status) => status.base) ?? statuses[0] ?? {};
  const [notice] = statuses.flatMap((status) => status.notice ?? []);
  const [blocker] = statuses.flatMap(({ failure }) => failure ?? []);
  const short = (commit = ''): string => code(commit.slice(0, 10));
  const needsConsent = statuses.some(({ phase }) => phase === 'AwaitingConsent');
  return [
    needsConsent
      ? `This pull request is from a fork, and a plan runs its code. After reading the commit, comment:\n\n${fenced('text', `terrapulse plan ${head ?? ''}`)}`
      : `Preview of ${short(head)}${base ? ` on top of ${code(baseBranch)} at ${short(base)}` : ''}.`,
    ...(notice === undefined ? [] : [`> ${prose(notice)}`]),
    ...(blocker ? [describeFailure(blocker)] : []),
  ];
}

function destructiveChanges(rows: Row[], maxBytes: number): string[] {
  const lines = rows.flatMap((row) => {
    const why = row.cause === 'Outputs' ? ` (because outputs of ${row.upstream?.join(', ') ?? ''} change)` : '';
    return (row.details?.destructive ?? []).map(
      ({ action, address }) => `- ${keyOf(row)}: ${action} ${clip(address, 200).replace(/[\s`]+/g, ' ')}${why}`,
    );
  });
  if (lines.length === 0) return [];
  // Half of the room is kept for what `fenced` may add.
  const shown = fitting(lines, maxBytes / 2, (count) => `- and ${count} more`);
  return ['#### Destructive changes', fenced('diff', shown.join('\n'))];
}

function failures(rows: Row[], maxBytes: number): string[] {
  const blocks = rows.flatMap((row) => {
    const failure = row.details?.failure ?? row.failure;
    const log =
      row.run === undefined || failure?.hint.includes('terrapulse logs')
        ? ''
        : ` The ${isDenied(row) ? 'plan' : 'log'}: ${commandFor(isDenied(row) ? 'plan' : 'logs', { namespace: row.namespace, name: row.run })}.`;
    const doubt = !failsCheck(row)
      ? '\n\nThe cause may be a placeholder for an unknown output, so this does not fail the check.'
      : '';
    return failure
      ? `#### ${nameOf(row)} ${isDenied(row) ? 'is denied' : 'failed'}: ${failure.reason}\n\n${describeFailure(failure)}${log}${doubt}`
      : [];
  });
  return fitting(blocks, maxBytes, (count) => `${count} more Stacks failed.`);
}

function describeFailure({ message, evidence, hint }: Failure): string {
  const lines = [message, ...evidence.filter((line) => !message.includes(line))].join('\n');
  return `${fenced('text', startOf(lines, 1500))}\n\n**Fix:** ${prose(clip(hint, 500))}`;
}

function table(rows: Row[], maxBytes: number): string[] {
  if (rows.length === 0) return [];
  const isMerged = rows.some(({ outcome }) => outcome);
  const line = (cells: string[]): string => `| ${cells.slice(0, isMerged ? 3 : 2).join(' | ')} |`;
  const lines = rows.map((row) => {
    const name = row.cause === 'Outputs' ? `${nameOf(row)} (downstream)` : nameOf(row);
    return line([name, resultOf(row), outcomeOf(row)]);
  });
  const body = fitting(lines, maxBytes, (count) => line([`${count} more Stacks`, '', '']));
  return [[line(['Stack', 'Preview', 'After the merge']), line(['---', '---', '---']), ...body].join('\n')];
}

function resultOf({ state, changes, failure }: Row): string {
  if (changes) return isDestructive({ changes }) ? `**${describeChanges(changes)}**` : describeChanges(changes);
  if (state === 'Failed') return `**Failed: ${failure?.reason ?? ''}**`;
  return state === 'Planned' ? 'No changes' : state === 'Skipped' ? 'Not previewed' : 'Planning';
}

/** What was applied is spelt out only if its counts are not those of the preview. */
function outcomeOf({ outcome, changes }: Row): string {
  const applied = outcome?.changes && describeChanges(outcome.changes);
  const isSurprise = applied !== undefined && applied !== (changes && describeChanges(changes));
  return outcome ? OUTCOMES[outcome.state] + (isSurprise ? `: **${applied}**, unlike the preview` : '') : '';
}

function notes(rows: Row[], maxBytes: number): string[] {
  // Stacks with the same note share a line. A hundred Stacks may have been approved by the same review.
  const stacksByNote = new Map<string, string[]>();
  for (const row of rows) {
    const { outcome, unknownOutputs, message } = row;
    const unknown =
      unknownOutputs &&
      `Unknown until applied, and previewed with a placeholder: ${unknownOutputs.map(code).join(', ')}.`;
    const said = [...caveatsOf(row), outcome ? outcome.message : message].map((text) => text && prose(text));
    const differences = (outcome?.differences ?? []).map((difference) => `\n  - ${code(difference)}`).join('');
    const note = [unknown, ...said].filter(Boolean).join(' ') + differences;
    if (note) stacksByNote.set(note, [...(stacksByNote.get(note) ?? []), nameOf(row)]);
  }
  const lines = [...stacksByNote].map(
    ([note, names]) => `- ${names.length > 3 ? `${names.length} Stacks` : names.join(', ')}: ${note}`,
  );
  return lines.length === 0
    ? []
    : [fitting(lines, maxBytes, (count) => `- ${count} more notes are left out.`).join('\n')];
}

/** Gives each group's diff an equal share of the room. What a short diff does not need goes to the longer ones. */
function diffs(rows: Row[], maxBytes: number): string[] {
  const leftOut = (count: number): string =>
    `The diffs of ${count} more Stacks do not fit. Read one with \`terrapulse plan STACK --pr NUMBER\`.`;
  const groups = diffGroups(rows);
  let room = maxBytes - bytesOf([leftOut(rows.length)]);
  const sizeOf = (group: DiffGroup): number => bytesOf([foldedDiff(group, Infinity)]);
  const leastSizes = groups.map((group) => Math.min(sizeOf(group), bytesOf([foldedDiff(group, 0)]) + MIN_DIFF_BYTES));
  const shown = groups.slice(0, countThatFit(leastSizes, room));
  const blocks = new Map<DiffGroup, string>();
  for (const group of shown.toSorted((a, b) => sizeOf(a) - sizeOf(b))) {
    const share = room / (shown.length - blocks.size);
    let block = foldedDiff(group, Infinity);
    for (let bytes = share; bytesOf([block]) > share && bytes >= 1; bytes *= 0.9)
      block = foldedDiff(group, Math.floor(bytes));
    blocks.set(group, bytesOf([block]) <= room ? block : '');
    room -= bytesOf([blocks.get(group) ?? '']);
  }
  const fitted = shown.map((group) => blocks.get(group) ?? '').filter(Boolean);
  const missing = groups.reduce((sum, group) => sum + (blocks.get(group) ? 0 : group.size), 0);
  return missing > 0 ? [...fitted, leftOut(missing)] : fitted;
}
