import type { Command } from 'commander';

/**
 * Imports a command's module, which must export a function with the same name as the command. A module is imported only
 * when its command runs, which keeps start-up fast.
 */
type Loader<Name extends string> = () => Promise<Record<NoInfer<Name>, (...args: never[]) => Promise<number>>>;

export const NAME = "a Run, or a Stack (meaning the Stack's newest Run)";
export const WAIT =
  'show progress, then exit with 0 if the Stack is Ready, 2 if a plan waits for approval or a window, 1 on failure';

/** Adds a command to the program, or to `parent`, and returns it so that arguments and flags can be added. */
export type DefineCommand = <Name extends string>(
  name: Name,
  description: string,
  load: Loader<Name>,
  parent?: Command,
) => Command;

/** `finish` is called with the exit code of the command that ran. */
export function commandDefiner(program: Command, finish: (exitCode: number) => void): DefineCommand {
  return (name, description, load, parent = program) =>
    parent
      .command(name)
      .description(description)
      .action(async function (this: Command) {
        const action = (await load())[name];
        finish(await action(...([...(this.processedArgs as unknown[]), this.optsWithGlobals()] as never[])));
      });
}
