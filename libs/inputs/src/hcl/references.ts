// The `references` query: what a parsed file may read outside itself. It runs on the parser's thread.

/** Each result is one of these prefixes, followed by a path. */
export const REFERENCE_KINDS = {
  /** The `source` of a `module` block, as written. */
  module: 'module ',
  /** A piece of text that may be a path. A `*` stands for whatever an expression or a pattern puts there. */
  path: 'path ',
};

const MAX_PATH_LENGTH = 512;

/**
 * The parser does not evaluate expressions, and gives each as text. Any of them may build a path for `file()` or a
 * script, so every piece of literal text that looks like a path is returned. Returning too much only costs a plan.
 */
export function referencesIn(moduleSources: string[], texts: string[]): string[] {
  const pieces = texts.flatMap((text) => text.replaceAll('${', '*\n').split(/["'}\n]/));
  const paths = pieces
    .flatMap((piece) => [piece, ...piece.split(/[\s=;]/)])
    .filter((piece) => piece.length <= MAX_PATH_LENGTH && /[./]/.test(piece) && !moduleSources.includes(piece))
    .map((piece) => piece.replace(/[*?%[{].*/, '*'));
  return [
    ...moduleSources.map((source) => REFERENCE_KINDS.module + source),
    ...[...new Set(paths)].map((path) => REFERENCE_KINDS.path + path),
  ];
}
