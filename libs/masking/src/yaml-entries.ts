import { CST, Lexer } from 'yaml';

export type Entry = [key: string, value: string];

const STRUCTURE = ['map-value-ind', 'seq-item-ind', 'flow-seq-start'];

/**
 * Returns each scalar value in a YAML mapping or list with its key, decoded as `yamldecode` would. It reads tokens
 * instead of building a document, because building a document from a large or deeply nested secret would exhaust the
 * agent's memory or stack.
 */
export function entriesInYaml(text: string): Entry[] {
  const entries: Entry[] = [];
  let [key, isStructured, scalarFollows] = ['', false, false];
  let header: string | undefined;
  /** The most recent scalar, kept until the next token shows whether it is a key or a value. */
  let scalar: string | undefined;
  for (const source of new Lexer().lex(text)) {
    const type = scalarFollows ? 'plain' : CST.tokenType(source);
    scalarFollows = type === 'scalar';
    if (type === 'space' || type === 'scalar') continue;
    isStructured ||= STRUCTURE.includes(type ?? '');
    if (scalar !== undefined && type !== 'map-value-ind') entries.push([key, scalar]);
    if (scalar !== undefined) key = type === 'map-value-ind' ? scalar : '';
    scalar = undefined;
    if (type === 'block-scalar-header') header = source;
    else if (type === 'single-quoted-scalar' || type === 'double-quoted-scalar') scalar = flowScalar(type, source);
    else if (type === 'plain') {
      scalar = header === undefined ? flowScalar('scalar', source) : blockScalar(header, source);
      header = undefined;
    }
  }
  if (scalar !== undefined) entries.push([key, scalar]);
  return isStructured ? entries : [];
}

function flowScalar(type: 'scalar' | 'single-quoted-scalar' | 'double-quoted-scalar', source: string): string {
  return CST.resolveAsScalar({ type, source, offset: 0, indent: 0 }, false, () => undefined).value;
}

function blockScalar(header: string, source: string): string {
  const place = { offset: 0, indent: 0 };
  // A digit in the header, as in `|2`, gives the indentation relative to the parent's, which is not known here. So the
  // digit is removed, and the first line sets the indentation.
  const props = [{ type: 'block-scalar-header' as const, source: header.replace(/\d/, ''), ...place }];
  return CST.resolveAsScalar({ type: 'block-scalar', props, source, ...place }, false, () => undefined).value;
}
