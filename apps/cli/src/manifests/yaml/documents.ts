import { describeProblem } from '@terrapulse/api';
import { decode, messageOf } from '@terrapulse/text';
import {
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  visit,
  type Document,
  type YAMLError,
} from 'yaml';
import { asKubectlReads, ambiguityOf } from './scalars';
import { findTemplateAction, RENDER_FIRST } from './templates';

/** One object from a manifest file, before validation. */
export interface Item {
  value: unknown;
  /** Returns the "file:line" of the field at `path`. */
  placeOf: (path: PropertyKey[]) => string;
}

export interface ReadOptions {
  /** Each problem found is appended here, as "file:line: what is wrong". */
  problems: string[];
  /**
   * What to do with an unquoted value that kubectl reads differently from our parser. For example, kubectl reads `no`
   * as false. Use `as-kubectl` for manifests that were already applied with kubectl, to get the values that the cluster
   * has. `as-text` keeps every unquoted value but null as it was written, so that the version `1.10` is not 1.1.
   */
  ambiguous: 'refuse' | 'as-kubectl' | 'as-text';
}

type Report = (offset: number, message: string) => void;

/**
 * The limit on uses of YAML aliases. It allows a List of many Stacks that share settings, but stops nested aliases from
 * expanding exponentially.
 */
const MAX_ALIAS_USES = 10_000;

/**
 * Patterns for mistakes that come from pasted text or from other formats. The parser's error does not name these
 * mistakes, so the matching remark is appended to the error.
 */
const PASTE_MISTAKES: [sign: RegExp, remark: string][] = [
  [/\u00a0/, '; this line has a no-break space'],
  [/^\s*```/, '; take away the Markdown fence'],
  [/^\s*\/[/*]/, '; a comment starts with #'],
];

/** Yields every object in a YAML or JSON file, which may contain several documents and `List`s. */
export function* readItems(bytes: Buffer, file: string, { problems, ambiguous }: ReadOptions): Generator<Item> {
  let text: string;
  try {
    // Remove a byte-order mark from the start of every line, not just the first. If several files were joined with
    // `cat`, each of them may have brought its own mark.
    text = decode(bytes)
      .replace(/\r\n?/g, '\n')
      .replace(/(?<=^|\n)\uFEFF/g, '');
  } catch (error) {
    problems.push(`${file}: ${messageOf(error)}`);
    return;
  }
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
  const report: Report = (offset, message) => void problems.push(`${file}:${lineAt(offset)}: ${message}`);
  const documents = parseAllDocuments(text, { lineCounter, merge: true, prettyErrors: false });
  const templateAt = findTemplateAction(documents, text);
  if (templateAt !== undefined) {
    report(templateAt, RENDER_FIRST);
    return;
  }
  for (const document of documents) {
    // The parser only warns about an unknown YAML tag such as `!abc`. Treat that warning as an error, or an unquoted
    // password that starts with `!` would be read as a tag with an empty value.
    const tags = document.warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED' && ambiguous !== 'as-kubectl');
    const [error] = [...document.errors, ...tags];
    if (error) {
      report(error.pos[0], explain(error, text));
      continue;
    }
    for (const { value, path } of itemsOf(valueOf(document, ambiguous, report), []))
      yield { value, placeOf: (field) => `${file}:${lineAt(offsetOf(document, [...path, ...field]))}` };
  }
}

function explain({ code, message, pos: [at] }: YAMLError, text: string): string {
  const rest = /.*/.exec(text.slice(at))?.[0] ?? '';
  if (code === 'TAG_RESOLVE_FAILED') return 'a value that starts with ! is read as a tag; put it in quotes';
  if (code === 'DUPLICATE_KEY') return `${rest.replace(/:.*/, '')} is given twice; keep one`;
  if (message === 'Unexpected flow-map-start at node end')
    return 'a second object starts here; put a line with --- between them';
  const line = text.slice(text.slice(0, at).lastIndexOf('\n') + 1, at) + rest;
  return message + (PASTE_MISTAKES.find(([sign]) => sign.test(line))?.[1] ?? '');
}

/**
 * Converts a document to a JavaScript value, and reports ambiguous scalars and broken aliases. Returns undefined if the
 * document cannot be converted.
 */
function valueOf(document: Document.Parsed, ambiguous: ReadOptions['ambiguous'], report: Report): unknown {
  const anchors = new Map<string, unknown>();
  const broken: unknown[] = [];
  visit(document, {
    Value: (key, node, ancestors) => {
      if (node.anchor !== undefined) anchors.set(node.anchor, node);
      if (!isScalar(node) || key === 'key' || node.type !== 'PLAIN' || node.tag !== undefined) return;
      const message = ambiguous === 'refuse' ? ambiguityOf(node) : undefined;
      if (message !== undefined)
        report(node.range?.[0] ?? 0, describeProblem({ path: pathOf([...ancestors, node]), message }));
      if (ambiguous === 'as-kubectl') node.value = asKubectlReads(node);
      if (ambiguous === 'as-text' && node.value !== null) node.value = node.source;
    },
    Alias: (_key, alias, ancestors) => {
      const anchored = anchors.get(alias.source);
      if (anchored !== undefined && !ancestors.some((node) => node === anchored)) return;
      broken.push(alias);
      // If the alias has no anchor, leave the alias's name out of the message. What YAML took for an alias may really
      // be an unquoted password that starts with `*`.
      const problem = anchored
        ? `the alias *${alias.source} is inside its own anchor`
        : 'this alias has no anchor before it in the same document; put text that starts with * in quotes';
      report(alias.range?.[0] ?? 0, problem);
    },
  });
  try {
    return broken.length > 0 ? undefined : document.toJS({ maxAliasCount: MAX_ALIAS_USES });
  } catch (cause) {
    report(document.range[0], messageOf(cause));
    return undefined;
  }
}

function itemsOf(value: unknown, path: PropertyKey[]): { value: unknown; path: PropertyKey[] }[] {
  if (value === null || value === undefined) return [];
  const { kind, items } = value as { kind?: unknown; items?: unknown };
  const isList = typeof kind === 'string' && kind.endsWith('List') && (Array.isArray(items) || items === null);
  if (!isList) return [{ value, path }];
  return (items ?? []).flatMap((item, index) => itemsOf(item, [...path, 'items', index]));
}

/** Returns the field path of a YAML node, given its ancestors followed by the node itself. */
function pathOf(nodes: unknown[]): PropertyKey[] {
  return nodes.flatMap((node, depth): PropertyKey[] => {
    if (isPair(node)) return [String(node.key)];
    return isSeq(node) ? [node.items.indexOf(nodes[depth + 1])] : [];
  });
}

/**
 * Returns the text offset of the field at `path`. If that field is absent, returns the offset of its nearest ancestor.
 */
function offsetOf(document: Document.Parsed, path: PropertyKey[]): number {
  const step = path.at(-1);
  if (step === undefined) return document.contents?.range[0] ?? 0;
  const around = path.slice(0, -1);
  const parent = document.getIn(around, true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === step)?.key
    : document.getIn(path, true);
  return isNode(node) && node.range ? node.range[0] : offsetOf(document, around);
}
