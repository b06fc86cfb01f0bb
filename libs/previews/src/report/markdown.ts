// Puts untrusted text into a comment, in such a way that it stays text on GitHub, GitLab and Gitea. It cannot close the
// element that it is in, mention a user, refer to an issue, or run one of GitLab's quick actions such as `/merge`.

/** Control characters, and those that reverse the direction of text. Either could make a plan read differently. */
const INVISIBLE = /[^\P{Cc}\n\t]|[\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
const ZERO_WIDTH_SPACE = '\u200b';

const visible = (text: string): string => text.replace(/\r\n/g, '\n').replace(INVISIBLE, '\ufffd');

/** Returns a run of backticks that is longer than any in `text`. */
function delimiterFor(text: string, minLength: number): string {
  return '`'.repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), minLength));
}

/** Returns the text as inline code. Not for table cells, where a `|` would end the cell even inside code. */
export function code(text: string): string {
  const line = visible(text).replace(/\s+/g, ' ').trim() || ' ';
  const delimiter = delimiterFor(line, 1);
  return line.includes('`') ? `${delimiter} ${line} ${delimiter}` : delimiter + line + delimiter;
}

/** Returns the text as one line of prose. The parts between backticks, such as the commands in a hint, become code. */
export function prose(text: string): string {
  const escape = (plain: string): string =>
    plain.replace(/[\\`*_[\]<>&|~$%@#!]/g, '\\$&').replace(/[@#!]/g, `$&${ZERO_WIDTH_SPACE}`);
  return visible(text)
    .replace(/\s+/g, ' ')
    .split(/(?<= |^)`([^`]+)`(?=[ .,;:?)]|$)/)
    .map((part, index) => (index % 2 === 0 ? escape(part) : code(part)))
    .join('');
}

/**
 * Returns lines as a fenced block. A line that starts with a backtick or a slash is indented, because GitLab looks for
 * quick actions with a pattern that does not know fences of more than three backticks.
 */
export function fenced(language: 'diff' | 'text', text: string): string {
  const body = visible(text).replace(/^(?=[`/~>])/gm, ' ');
  const fence = delimiterFor(body, 3);
  return `${fence}${language}\n${body}\n${fence}`;
}

/** Moves the engine's `+`, `-` and `~` to the start of their lines, where a forge colours them. `~` becomes `!`. */
export function asDiff(plan: string): string {
  const marks: Record<string, string> = { '+': '+', '-': '-', '~': '!', '-/+': '-/+', '+/-': '+/-' };
  return plan.replace(
    /^( *)(-\/\+|\+\/-|[-+~])(?= )/gm,
    (_, indent: string, mark: string) => `${marks[mark] ?? ''}${indent}`,
  );
}

/** Returns the whole lines from the start of the text that fit in `maxBytes`, or part of the first line if none does. */
export function startOf(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const start = Buffer.from(text).toString('utf8', 0, Math.max(0, maxBytes - 3));
  return start.includes('\n') ? start.slice(0, start.lastIndexOf('\n')) : start;
}
