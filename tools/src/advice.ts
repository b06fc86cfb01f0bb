/** The programs whose commands a Fix line can advise. Other text in backticks is a field, a key or a value. */
const COMMAND = /`((?:terrapulse|kubectl|git|helm|flux|kill) [^`]+)`/g;

/** Subcommands that say nothing without the word after them. */
const GROUPS = ['state', 'delete', 'lfs'];

/** The commands in a hint, as printed. */
export function commandsIn(hint: string): string[] {
  return [...hint.matchAll(COMMAND)].map(([, command = '']) => command);
}

/** Names a piece of advice without its arguments: `StateLocked: terrapulse state unlock`. */
export function adviceName(reason: string, command: string): string {
  const [program = '', first = '', second = ''] = command.split(' ');
  const words = first.startsWith('-') ? [] : GROUPS.includes(first) ? [first, second] : [first];
  return `${reason}: ${[program, ...words].join(' ')}`;
}
