/** Whether a path matches a pattern that may use `*`, `?` and `**`. Both are given as lists of names. */
export function matchesGlob(pattern: string[], path: string[]): boolean {
  return matches(pattern, path, '**', matchesName);
}

function matchesName(pattern: string, name: string): boolean {
  return matches(pattern, name, '*', (wanted, found) => wanted === '?' || wanted === found);
}

/**
 * Matches a sequence against a pattern. The sequence is either characters, with the wildcard `*`, or path segments,
 * with the wildcard `**`. Matching backtracks only to the last wildcard, which keeps it fast. Glob libraries are
 * avoided because they compile patterns to regular expressions, and a slow regular expression from one Stack could
 * stall the whole control plane.
 */
function matches(
  pattern: ArrayLike<string>,
  text: ArrayLike<string>,
  wildcard: string,
  fits: (wanted: string, found: string) => boolean,
): boolean {
  let [at, position] = [0, 0];
  let resume: [number, number] | undefined;
  while (position < text.length) {
    const wanted = pattern[at];
    if (wanted === wildcard) resume = [++at, position];
    else if (wanted !== undefined && fits(wanted, text[position] ?? '')) [at, position] = [at + 1, position + 1];
    else if (resume) [at, position] = resume = [resume[0], resume[1] + 1];
    else return false;
  }
  while (pattern[at] === wildcard) at++;
  return at === pattern.length;
}
