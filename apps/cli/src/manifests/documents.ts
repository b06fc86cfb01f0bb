import { messageOf } from '@terrapulse/api';
import { isSafeNumber } from 'lossless-json';
import { isMap, isNode, isScalar, LineCounter, parseAllDocuments, visit, type Document, type Scalar } from 'yaml';

export interface Item {
  value: unknown;
  /** "file:line" of one of its fields. */
  placeOf: (path: PropertyKey[]) => string;
}

export interface ReadOptions {
  /** Gets each as "file:line: what is wrong". */
  problems: string[];
  /** For a value that kubectl would read differently. A manifest that a cluster has had meant what kubectl read. */
  ambiguous: 'refuse' | 'as-kubectl';
}

/** Booleans and octal numbers in YAML 1.1, which kubectl reads, but not in YAML 1.2. */
const AMBIGUOUS = /^(?:(y|yes|on)|n|no|off|(0[0-7]+))$/i;

/** Reads YAML or JSON, with any number of documents and `List`s. */
export function* readItems(bytes: Buffer, file: string, { problems, ambiguous }: ReadOptions): Generator<Item> {
  const lineCounter = new LineCounter();
  const text = decode(bytes).replace(/\r\n?/g, '\n');
  const placeAt = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  const report = (offset: number, message: string): void => void problems.push(`${placeAt(offset)}: ${message}`);
  for (const document of parseAllDocuments(text, { lineCounter, merge: true, prettyErrors: false })) {
    const [error] = document.errors;
    if (error) {
      const line = text.split('\n')[lineCounter.linePos(error.pos[0]).line - 1] ?? '';
      report(error.pos[0], error.message + (line.includes('\u00a0') ? '; this line has a no-break space' : ''));
      continue;
    }
    visit(document, {
      Scalar: (key, scalar) => {
        if (key === 'key' || scalar.type !== 'PLAIN') return;
        const problem = ambiguous === 'refuse' ? doubtAbout(scalar) : undefined;
        if (problem !== undefined) report(scalar.range?.[0] ?? 0, problem);
        if (ambiguous === 'as-kubectl') scalar.value = asKubectlReads(scalar);
      },
    });
    let whole: unknown;
    try {
      whole = document.toJS();
    } catch (cause) {
      report(document.range[0], messageOf(cause));
    }
    for (const { item, path } of itemsOf(whole))
      yield { value: item, placeOf: (field) => placeAt(offsetOf(document, [...path, ...field])) };
  }
}

function doubtAbout({ source = '' }: Scalar): string | undefined {
  if (/^-?\d+\.\d+$/.test(source) && !isSafeNumber(source))
    return `${source} has too many digits to keep them all; put it in quotes, and the engine reads it exactly`;
  if (!AMBIGUOUS.test(source)) return undefined;
  return `${source} is read differently by kubectl; put it in quotes, or write true, false or a plain number`;
}

function asKubectlReads({ source = '', value }: Scalar): unknown {
  const [matched, truth, octal] = AMBIGUOUS.exec(source) ?? [];
  if (matched === undefined) return value;
  return octal === undefined ? truth !== undefined : parseInt(octal, 8);
}

/** Windows PowerShell writes UTF-16 when output is redirected. */
export function decode(bytes: Buffer): string {
  const encoding =
    bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : bytes[0] === 0xfe && bytes[1] === 0xff ? 'utf-16be' : 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new Error('is not UTF-8 or UTF-16 text; save it as UTF-8', { cause });
  }
}

function itemsOf(value: unknown): { item: unknown; path: PropertyKey[] }[] {
  if (value === null || value === undefined) return [];
  const { kind, items } = value as { kind?: unknown; items?: unknown };
  const isList = typeof kind === 'string' && kind.endsWith('List') && Array.isArray(items);
  return isList ? items.map((item: unknown, index) => ({ item, path: ['items', index] })) : [{ item: value, path: [] }];
}

/** Where the field is written, or else the nearest field around it. */
function offsetOf(document: Document.Parsed, path: PropertyKey[]): number {
  for (let depth = path.length; depth > 0; depth--) {
    const parent = depth === 1 ? document.contents : document.getIn(path.slice(0, depth - 1), true);
    const pair = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path[depth - 1])
      : undefined;
    if (isNode(pair?.key) && pair.key.range) return pair.key.range[0];
  }
  return document.contents?.range[0] ?? 0;
}
