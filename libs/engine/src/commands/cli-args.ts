import { takesVariables, type EngineRelease } from './capabilities';

/** The commands that a user runs by hand too, and Terragrunt's `render`, which may run them. */
const USERS_COMMANDS = ['init', 'plan', 'apply', 'render'];
/** Matches one word of a shell command, with its quotes and escapes. */
const WORD = /(?:[^\s"'\\]|\\.|"(?:[^"\\]|\\.)*"|'[^']*')+/gs;
const VARIABLE_FLAG = /^["']?--?var(?:-file)?(?:=|["']?$)/;

/**
 * Returns the value of TF_CLI_ARGS for a command. An engine adds that variable's arguments to every command. But the
 * commands that Terrapulse adds to a Run, such as `show`, refuse flags that suit a plan, such as `-input=false`. So those
 * commands get only the `-var` and `-var-file` flags, and only if they accept them.
 */
export function cliArgsFor(
  engine: EngineRelease,
  command: string,
  given: string | undefined,
  subcommand?: string,
): string | undefined {
  if (USERS_COMMANDS.includes(command)) return given;
  if (given === undefined || !takesVariables(engine, command, subcommand)) return undefined;
  const words = given.match(WORD) ?? [];
  const isValueOfFlag = (before = ''): boolean => VARIABLE_FLAG.test(before) && !before.includes('=');
  return words.filter((word, index) => VARIABLE_FLAG.test(word) || isValueOfFlag(words[index - 1])).join(' ');
}
