import { CLI, commandsIn, recordFollowed, recordProvoked } from '@terrapulse/tools';
import { expect } from 'vitest';
import { launch, launchCli, type Finished } from './cli';

/** Where the user types. */
export interface Shell {
  cwd?: string;
  env: NodeJS.ProcessEnv;
}

interface RunOptions {
  /** Values for the words in capitals, such as FILE, which are the user's to give. */
  fill?: Record<string, string>;
  /** The exit code to expect. The default is 0. */
  code?: number;
  /** For a command that the line says to run somewhere else, such as in a clone. */
  cwd?: string;
}

/** The Fix line that `terrapulse why` printed. `npm run check:reasons` fails for advice that no test ran through this. */
export class Fix {
  private constructor(
    private readonly shell: Shell,
    readonly reason: string,
    readonly text: string,
  ) {}

  /** Runs `terrapulse why` with these arguments. */
  static async read(shell: Shell, args: string[]): Promise<Fix> {
    const { stdout, stderr } = await launchCli(['why', ...args], shell).finished;
    const reason = /^(?:Stack|Run) \S+: (\w+)/.exec(stdout)?.[1];
    const text = /^Fix +(.*(?:\n +.*)*)/m.exec(stdout)?.[1]?.replace(/\n +/g, ' ');
    if (!reason || !text) throw new Error(`\`terrapulse why\` printed no Fix line:\n${stdout}${stderr}`);
    recordProvoked(reason, text);
    return new Fix(shell, reason, text);
  }

  /** Pastes into a shell the first advised command that begins with `start`, such as `terrapulse state unlock`. */
  async run(start: string, { fill = {}, code = 0, cwd = this.shell.cwd }: RunOptions = {}): Promise<Finished> {
    const printed = commandsIn(this.text).find((command) => `${command} `.startsWith(`${start} `));
    if (printed === undefined) throw new Error(`The Fix line advises no \`${start}\`: ${this.text}`);
    const command = printed.replace(/(?<=[ =])[A-Z][A-Z_]+(?=[ =]|$)/g, (word) => {
      if (fill[word] === undefined) throw new Error(`\`${printed}\` leaves ${word} to the user.`);
      return `'${fill[word].replaceAll("'", `'\\''`)}'`;
    });
    const script = `terrapulse() { '${process.execPath}' '${CLI}' "$@"; }\n${command}`;
    const { child, finished } = launch('bash', ['-c', script], { cwd, env: this.shell.env });
    child.stdin.end();
    const result = await finished;
    expect(result.code, `${command}\n${result.stdout}${result.stderr}`).toBe(code);
    recordFollowed(this.reason, printed);
    return result;
  }
}
