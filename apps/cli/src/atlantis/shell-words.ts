export type Variables = ReadonlyMap<string, string>;

/** One word of a shell command, with its quotes and escapes. */
const WORD = /(?:[^\s"'\\]|\\.|"(?:[^"\\]|\\.)*"|'[^']*')+/gs;
/** A part of a word: in single quotes, in double quotes, escaped, or bare. */
const PART = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^"'\\]+)/gs;
const SUBSTITUTION = /\\([$`"\\])|\$(\w+)|\$\{(\w+)\}|[$`]/g;

/**
 * Splits one simple command into words, as a shell does. Returns undefined if only a shell could work the words out: if
 * the command has a pipe, a redirection, a command substitution, or a variable that is not in `variables`.
 */
export function wordsOf(command: string, variables: Variables): string[] | undefined {
  if (command.replace(WORD, '').trim() !== '') return undefined;
  const words = (command.match(WORD) ?? []).map((word) =>
    joined(
      [...word.matchAll(PART)].map(([, single, double, escaped, bare = '']) => {
        if (double !== undefined) return expand(double, variables);
        if (/[|&;<>()*~]/.test(bare)) return undefined;
        const part = single ?? escaped ?? expand(bare, variables);
        // A shell would split an unquoted variable's value at its spaces.
        return bare !== '' && /\s/.test(part ?? '') ? undefined : part;
      }),
    ),
  );
  return words.every((word) => word !== undefined) ? words : undefined;
}

/** Replaces `$NAME` and `${NAME}`. Returns undefined if a variable is unknown, or if a command would be run. */
export function expand(text: string, variables: Variables): string | undefined {
  const parts: (string | undefined)[] = [];
  let end = 0;
  for (const { 0: whole, 1: escaped, 2: bare, 3: braced, index } of text.matchAll(SUBSTITUTION)) {
    parts.push(text.slice(end, index), escaped ?? variables.get(bare ?? braced ?? ''));
    end = index + whole.length;
  }
  return joined([...parts, text.slice(end)]);
}

/** Splits a script at line breaks, `;` and `&&`, except inside quotes. Comments are left out. */
export function commandsOf(script: string): string[] {
  const token = /\\\n|\\.|"(?:[^"\\]|\\.)*"|'[^']*'|(?<=^|\s)#[^\n]*|&&|./gs;
  const commands = [''];
  for (const [text] of script.matchAll(token)) {
    if (['\n', ';', '&&'].includes(text)) commands.push('');
    else if (text !== '\\\n' && !/^#./s.test(text)) commands.push(`${commands.pop() ?? ''}${text}`);
  }
  return commands.map((command) => command.trim()).filter((command) => command !== '' && command !== '#');
}

/**
 * Returns the words of a built-in step's `extra_args`. Atlantis long passed them through a shell, so files have entries
 * such as `-var 'a=b'`. Newer versions pass each entry as it is, so files also have entries such as `tags={"a": "b"}`.
 */
export function wordsOfExtraArg(arg: string, variables: Variables): string[] | undefined {
  const isLiteral = /^(-var=|-backend-config=)?\w[\w-]*=[^'"]/.test(arg) && !/\\|\s-/.test(arg);
  const isAddress = /^(-target=)?[\w.-]+\["[^\\]*$/.test(arg);
  if (!isLiteral && !isAddress) return wordsOf(arg, variables);
  const word = expand(arg, variables);
  return word === undefined ? undefined : [word];
}

function joined(parts: (string | undefined)[]): string | undefined {
  return parts.includes(undefined) ? undefined : parts.join('');
}
