// The queries that say what a parsed file may read outside itself. They run on the parser's thread.

/** Each result is one of these prefixes, followed by a path. */
export const REFERENCE_KINDS = {
  /** The `source` of a `module` block, or of a unit's `terraform` block, as written. */
  source: 'source ',
  /** The `config_path` of a `dependency` block, as written. */
  dependency: 'dependency ',
  /** A piece of text that may be a path. A `*` stands for whatever an expression or a pattern puts there. */
  path: 'path ',
  /** Followed by nothing. The file has too many references to list. */
  more: 'more',
};

const MAX_PATH_LENGTH = 512;
const MAX_REFERENCES = 2000;

/** A module's paths start at a module's folder, so only those with `..` can lead outside it. */
export function referencesOfModule(sources: string[], texts: string[]): string[] {
  const paths = piecesOf(texts.filter((text) => text.includes('..') && !sources.includes(text)));
  return listed(
    sources,
    paths.filter((path) => path.split('/').includes('..')),
  );
}

/** Terragrunt's functions can start a path at any folder above the unit, so even a file's bare name counts. */
export function referencesOfUnit(sources: string[], dependencies: string[], texts: string[]): string[] {
  const paths = piecesOf(texts).filter((piece) => /[./]/.test(piece) && /\.\.|\p{L}/u.test(piece));
  return [
    ...dependencies.slice(0, MAX_REFERENCES).map((path) => REFERENCE_KINDS.dependency + path),
    ...listed(sources, paths),
  ];
}

/**
 * The parser does not evaluate expressions, and gives each as text. Any of them may build a path for `file()` or a
 * script, so every piece of literal text is a candidate. Returning too much only costs a plan.
 */
function piecesOf(texts: string[]): string[] {
  const pieces = texts
    .flatMap((text) => text.replace(/\$\{|%[a-z]/g, '*\n').split(/["'}\n]/))
    .flatMap((piece) => [piece, ...piece.split(/[\s=;]/)])
    .filter((piece) => piece.length <= MAX_PATH_LENGTH)
    .map((piece) => piece.replace(/[*?%[{].*/, '*'));
  return [...new Set(pieces)];
}

function listed(sources: string[], paths: string[]): string[] {
  const all = [
    ...[...new Set(sources)].map((source) => REFERENCE_KINDS.source + source),
    ...paths.map((path) => REFERENCE_KINDS.path + path),
  ];
  return all.length > MAX_REFERENCES ? [...all.slice(0, MAX_REFERENCES), REFERENCE_KINDS.more] : all;
}
