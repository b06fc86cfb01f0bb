/** One attribute, block, list element or comment in the diff of a resource. */
export interface DiffNode {
  /** `+`, `-` or `~`. Empty for a line that does not change. */
  mark: string;
  /** The first line, without its indentation and mark. */
  head: string;
  /** The lines between a bracket or heredoc and its end. */
  body: string[];
  /** The line that ends the body, such as `} -> null`. Empty if there is no body, or its end is missing. */
  tail: string;
  /** The column at which `head` starts. */
  column: number;
}

const LINE = /^( *)(?:([-+~]) )?(.*)$/s;
const END = /^(?:[}\])]|EOT\b)/;

const indentOf = (line: string): number => line.search(/[^ ]/);

/**
 * Splits lines of a diff into the nodes of their outermost level. Only indentation is used. The engines indent a body
 * deeper than its head, and that includes a heredoc's text, so a value cannot pose as an attribute or end its parent.
 */
export function diffNodes(lines: string[]): DiffNode[] {
  const nodes: DiffNode[] = [];
  for (const line of lines) {
    const last = nodes.at(-1);
    const indent = indentOf(line);
    if (indent < 0) continue;
    if (last && (indent > last.column || (indent === last.column && END.test(line.slice(indent))))) {
      // A value that changes its type has a second body after the first one's end, as in `EOT -> {`.
      if (last.tail) last.body.push(' '.repeat(last.column) + last.tail);
      last.tail = indent === last.column ? line.slice(indent) : '';
      if (!last.tail) last.body.push(line);
    } else {
      const [, , mark = '', head = ''] = LINE.exec(line) ?? [];
      nodes.push({ mark, head, body: [], tail: '', column: line.length - head.length });
    }
  }
  return nodes;
}
