import { PULL_REQUESTS, RUNS, STACKS, type ResourceType } from '@terrapulse/api';
import type { Command, Option } from 'commander';
import { connect } from '../connection/connect';
import { findKind, KIND_WORDS } from '../objects/kinds';
import type { ConnectionFlags } from '../connection/connection';

const LOOKUP_TIMEOUT_MS = 2000;

/**
 * The completion script for each shell. A script passes the words typed so far to `terrapulse __complete`, and
 * completes file names if that command prints nothing.
 */
export const COMPLETION_SCRIPTS = {
  bash: `_terrapulse() {
  local IFS=$'\\n'
  COMPREPLY=($(terrapulse __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _terrapulse terrapulse`,
  zsh: `#compdef terrapulse
_terrapulse() {
  local -a choices
  choices=(\${(f)"$(terrapulse __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#choices )); then compadd -a choices; else _files; fi
}
compdef _terrapulse terrapulse`,
  fish: `function __terrapulse_choices
  set -l current (commandline -ct)
  set -l choices (terrapulse __complete -- (commandline -opc)[2..-1] "$current" 2>/dev/null)
  if set -q choices[1]; printf '%s\\n' $choices; else; __fish_complete_path "$current"; end
end
complete -c terrapulse -f -a '(__terrapulse_choices)'`,
};

/** The result of parsing the words before the cursor. */
interface Position {
  command: Command;
  flags: Record<string, string | boolean>;
  operands: string[];
  /** The option whose value is being typed, if any. */
  awaiting?: Option;
}

/**
 * Returns the completions for the last of `words`. The completions come from the command definitions in `program`, so
 * new commands and flags are completed without a change here.
 */
export async function completionsOf(program: Command, words: string[]): Promise<string[]> {
  const partial = words.at(-1) ?? '';
  const choices = await choicesAt(positionAfter(program, words.slice(0, -1)), partial);
  return [...new Set(choices)].filter((choice) => choice.startsWith(partial));
}

function positionAfter(program: Command, words: string[]): Position {
  const position: Position = { command: program, flags: {}, operands: [] };
  // Handle both forms of `--namespace=x`: one word, or the three words `--namespace`, `=` and `x` that bash passes.
  for (const word of words.flatMap((given) =>
    given.startsWith('--') ? given.split(/=(.*)/s, 2) : given === '=' ? [] : given,
  )) {
    const { command, flags, operands, awaiting } = position;
    const option = optionsOf(command).find(({ short, long }) => word === short || word === long);
    const subcommand = command.commands.find((candidate) => candidate.name() === word);
    position.awaiting = !awaiting && option?.required ? option : undefined;
    if (awaiting) flags[awaiting.attributeName()] = word;
    else if (option) flags[option.attributeName()] = true;
    else if (subcommand) position.command = subcommand;
    else if (!word.startsWith('-')) operands.push(word);
  }
  return position;
}

async function choicesAt({ command, flags, operands, awaiting }: Position, partial: string): Promise<string[]> {
  if (awaiting?.long === '--pr') return namesInTime(flags, [PULL_REQUESTS]);
  if (awaiting) return awaiting.argChoices ?? [];
  if (partial.startsWith('-')) return [...optionsOf(command).flatMap(({ long }) => long ?? []), '--help'];
  if (command.commands.length > 0)
    return command
      .createHelp()
      .visibleCommands(command)
      .map((visible) => visible.name());
  const argument = command.registeredArguments[operands.length];
  if (argument?.name() === 'kind') return argument.argChoices ?? KIND_WORDS;
  if (argument?.name() === 'pull-request') return namesInTime(flags, [PULL_REQUESTS]);
  if (argument?.name() !== 'name') return argument?.argChoices ?? [];
  const kind = findKind(operands[0] ?? '');
  if (kind) return namesInTime(flags, [kind.type]);
  const orRuns = partial !== '' && argument.description.includes('Run') ? [RUNS] : [];
  return namesInTime(flags, [STACKS, ...orRuns]);
}

function namesInTime(flags: ConnectionFlags, types: ResourceType[]): Promise<string[]> {
  const timedOut = new Promise<string[]>((resolve) => setTimeout(resolve, LOOKUP_TIMEOUT_MS, []));
  return Promise.race([namesOf(flags, types), timedOut]);
}

async function namesOf(flags: ConnectionFlags, types: ResourceType[]): Promise<string[]> {
  try {
    const { store, namespace } = await connect(flags);
    const found = (await Promise.all(types.map((type) => store.list(type, { namespace, metadataOnly: true })))).flat();
    return found.map(({ metadata }) => metadata.name);
  } catch {
    // Return no completions instead of printing the error, which would garble the user's prompt. The user sees the
    // error later, on running the command.
    return [];
  }
}

function optionsOf(command: Command): Option[] {
  return [...command.options, ...(command.parent ? optionsOf(command.parent) : [])];
}
