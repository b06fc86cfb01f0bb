import { diffNodes, type DiffNode } from './diff-tree';

/** What a diff says about one attribute. */
export interface Attribute {
  /** The path to the attribute, after its mark if it changes: `+ tags.team`. */
  name: string;
  /** Unset for a block, map or list whose members are attributes of their own. */
  value?: string;
  /** False for a value that only gives context, and so is not part of the plan's shape. */
  changes: boolean;
}

const ASSIGNMENT = /^("(?:[^"\\]|\\.)*"|[^\s"=]+) += (.*)$/s;
const BLOCK = /^([\w-]+(?: "(?:[^"\\]|\\.)*")*) (\{.*)$/s;
const OPENS = /(?:[{[(]|<<-EOT)$/;
const HIDDEN = /^# \((\d+) unchanged \w+ hidden\)$/;
const FORCES_REPLACEMENT = / # forces replacement$/;
const BECOMES_UNKNOWN = /-> \(known after apply\)/;
const MAX_DEPTH = 100;

/**
 * Returns the attributes in the body of a resource's diff, or in the diff of the outputs. Unchanged values are left out
 * unless `withContext` is set. Throws if a line is not understood.
 */
export function attributesIn(lines: string[], withContext: boolean): Attribute[] {
  const nodes = diffNodes(lines);
  if (nodes.some(({ head }) => !ASSIGNMENT.test(head) && !BLOCK.test(head) && !head.startsWith('#')))
    throw new Error('a line is neither an attribute nor a block');
  return attributesOf(nodes, [], withContext);
}

function attributesOf(nodes: DiffNode[], parent: string[], withContext: boolean): Attribute[] {
  if (parent.length > MAX_DEPTH) throw new Error('a value is nested too deeply');
  const repeats = new Map<string, number>();
  return nodes.flatMap((node): Attribute[] => {
    const { mark, head, body, tail } = node;
    if (head.startsWith('#')) return HIDDEN.test(head) ? [] : [{ name: `${pathOf(parent)} ${head}`, changes: true }];
    const assignment = ASSIGNMENT.exec(head);
    const [, key = '', text = head] = assignment ?? BLOCK.exec(head) ?? [];
    const start = text.replace(FORCES_REPLACEMENT, '');
    const opens = OPENS.test(start);
    if (opens !== (tail !== '') || (!opens && body.length > 0)) throw new Error('a value has no end');
    // Blocks and the objects in a list have no key of their own, so they are numbered in the order of the diff.
    const isNumbered = opens && !assignment && !start.endsWith('EOT');
    const index = repeats.get(key) ?? 0;
    if (isNumbered) repeats.set(key, index + 1);
    const path = [...parent, `${key && `.${key}`}${isNumbered && index > 0 ? `[${index}]` : ''}`];
    const forces = start !== text || FORCES_REPLACEMENT.test(tail) ? ' (forces replacement)' : '';
    const name = `${mark} ${pathOf(path)}${forces}`.trim();
    const changes = mark !== '';
    // The old value of what becomes unknown, such as an id, differs in every Stack and would bury the real differences.
    if (BECOMES_UNKNOWN.test(opens ? tail : start.slice(-'-> (known after apply)'.length)))
      return [{ name, value: '… -> (known after apply)', changes }];
    if (!opens || isOneValue(node, start))
      return changes || withContext ? [{ name, value: opens ? textOf(node, start) : start, changes }] : [];
    // An unchanged value says which of several blocks is the one that changes, so it is kept as context.
    const children = diffNodes(body);
    const members = attributesOf(children, path, withContext || (isNumbered && changes));
    const outer = /^[{[(]$|^jsonencode\($/.test(start) && /^[}\])],?$/.test(tail) ? undefined : `${start} … ${tail}`;
    const places =
      start === '[' && mark === '~'
        ? [{ name: `${pathOf(path)} (place)`, value: placesInList(children), changes: false }]
        : [];
    return [{ name, value: changes ? outer : undefined, changes }, ...members, ...places];
  });
}

/** Whether the body is compared as a whole: a heredoc, or a value that changes its type. */
function isOneValue({ body, column }: DiffNode, start: string): boolean {
  return start.endsWith('EOT') || body.some((line) => line[column] !== ' ');
}

function textOf({ body, tail, column }: DiffNode, start: string): string {
  const lines = body.map((line) => line.slice(column));
  if (!start.endsWith('EOT'))
    return [start, ...lines.map((line) => line.trim().replace(/(?<! ) +=/, ' =')), tail].join(' ');
  // In a heredoc that is edited, the marks have a column of their own, and the other lines are context.
  const isEdit = (line: string): boolean => /^ {2}[-+]/.test(line);
  if (tail !== 'EOT' || !lines.some(isEdit)) return [start, ...lines, tail].join('\n');
  const edits = lines.flatMap((line, index) => {
    const before = lines[index - 1];
    if (!isEdit(line)) return [];
    if (before !== undefined && isEdit(before)) return line.slice(2);
    return [before === undefined ? 'at the start:' : `after line ${index}, ${before.trim()}:`, line.slice(2)];
  });
  return edits.join('\n');
}

/** Says where each run of changed elements is. The same element can mean something else at another place in a list. */
function placesInList(elements: DiffNode[]): string {
  const places: string[] = [];
  let count = 0;
  for (const [index, { mark, head }] of elements.entries()) {
    const before = elements[index - 1];
    if (mark !== '' && !before?.mark) places.push(count === 0 ? 'at the start' : `after element ${count}`);
    count += Number(HIDDEN.exec(head)?.[1] ?? 1);
  }
  return places.join(', ');
}

function pathOf(steps: string[]): string {
  return steps.join('').replace(/^\./, '');
}
