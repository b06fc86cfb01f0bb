/** A command of one of these programs, or one of our annotations. Other text in backticks is a field or a value. */
const ADVICE = /`((?:(?:terrapulse|kubectl|git|helm|flux|kill) |terrapulse\.dev\/)[^`]+)`/g;

/** Subcommands that say nothing without the word after them. */
const GROUPS = ['state', 'delete', 'lfs'];

/** The commands and annotations in a hint, as printed. */
export function commandsIn(hint: string): string[] {
  return [...hint.matchAll(ADVICE)].map(([, command = '']) => command);
}

/** Names a piece of advice without its arguments: `StateLocked: terrapulse state unlock`. */
export function adviceName(reason: string, command: string): string {
  const [program = '', first, second = ''] = command.replace(/^git -C ('.*'|\S+)/, 'git').split(' ');
  const words = first === undefined ? [] : GROUPS.includes(first) ? [first, second] : [first];
  return `${reason}: ${[program, ...words].join(' ')}`;
}

/** All lists hold the names that `adviceName` gives. */
export function adviceNotFollowed(catalogued: string[], advised: string[], followed: string[]): string[] {
  const commandOf = (name: string): string => name.slice(name.indexOf(':'));
  // A blocked deletion repeats the advice of whichever failure blocks it, which is followed under that reason.
  const isRepeated = (name: string): boolean =>
    name.startsWith('DeletionBlocked:') && followed.some((other) => commandOf(other) === commandOf(name));
  const wanted = new Set([...catalogued, ...advised.filter((name) => !isRepeated(name))]);
  return [...wanted].filter((name) => !followed.includes(name)).sort();
}
