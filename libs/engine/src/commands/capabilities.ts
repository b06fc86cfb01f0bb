/**
 * An engine's name and version. Together they determine which flags the engine's commands accept. An unknown version is
 * treated as an old version.
 */
export interface EngineRelease {
  name: string;
  version: string | undefined;
}

/**
 * For each engine and command, the first minor version of 1.x that accepts `-var-file`. `init`, `plan` and `import`
 * accept it in every version. An entry for a subcommand overrides the entry for its command.
 */
const TAKES_VARIABLES_FROM: Record<string, Record<string, number | undefined> | undefined> = {
  // These commands need variables because a backend, a module's source or an encryption key may refer to one, and
  // because a saved plan does not contain ephemeral variables.
  tofu: { apply: 11, get: 8, show: 8, output: 8, state: 8, workspace: 8, 'force-unlock': 8, untaint: 8 },
  terraform: { apply: 10, get: 15, show: 15, state: 15, 'state list': Infinity, 'state show': Infinity },
};

export function takesVariables(engine: EngineRelease, command: string, subcommand = ''): boolean {
  const from = TAKES_VARIABLES_FROM[engine.name];
  const minor = from?.[`${command} ${subcommand}`] ?? from?.[command];
  return ['init', 'plan', 'import'].includes(command) || (minor !== undefined && isAtLeast(engine, minor));
}

export function readsTofuFiles(engine: EngineRelease): boolean {
  return engine.name === 'tofu' && isAtLeast(engine, 8);
}

/**
 * Inserts flags after the command and its subcommand, because an engine accepts no flags after an address or a file.
 */
export function withFlags(args: string[], flags: string[]): string[] {
  return args.toSpliced(args[0] === 'state' || args[0] === 'workspace' ? 2 : 1, 0, ...flags);
}

function isAtLeast({ version = '' }: EngineRelease, wantedMinor: number): boolean {
  const [major = 0, minor = 0] = version.split('.').map(Number);
  return major > 1 || (major === 1 && minor >= wantedMinor);
}
