import type { Command } from 'commander';
import { limit, systemNamespace, yes } from '../args/flags';
import type * as RunnerCommands from '../commands/state/on-runner';
import type * as StateCommands from '../commands/state/state';
import type { DefineCommand } from './define';

export function defineStateCommands(program: Command, command: DefineCommand): void {
  const state = program.command('state').description("read, edit and repair a Stack's state");
  const stateCommand = (name: keyof typeof StateCommands, description: string): Command =>
    command(name, description, () => import('../commands/state/state'), state).argument(
      '<name>',
      'a Stack, which need not exist any more',
    );
  const runnerCommand = (name: keyof typeof RunnerCommands, description: string): Command =>
    command(name, description, () => import('../commands/state/on-runner'), state).argument('<name>', 'a Stack');
  const editCommand = (name: 'mv' | 'rm' | 'import', description: string): Command =>
    runnerCommand(name, `${description}; the exit code is 0 if done, 2 if the edit waits for approval, 1 on failure`)
      .option('--approve', 'approve the edit as soon as it is shown, unless Terrapulse holds it for manual review')
      .addOption(yes());
  runnerCommand('list', 'list the resources in the state').argument(
    '[addresses...]',
    'only these resources or modules',
  );
  runnerCommand('show', 'print a resource in the state, without its secrets').argument(
    '<address>',
    'a resource instance',
  );
  editCommand('mv', 'give a resource or module another address in the state')
    .argument('<from>', 'its address now')
    .argument('<to>', 'its new address');
  editCommand('rm', 'remove resources from the state, without destroying them').argument(
    '<addresses...>',
    'resources or modules',
  );
  editCommand('import', 'add an existing resource to the state')
    .argument('<address>', 'a resource that the module declares')
    .argument('<id>', "the provider's import id, which anyone who can read Runs can see");
  stateCommand('pull', 'print the state')
    .option('--id <version>', 'print this version from `state history`')
    .addOption(systemNamespace());
  stateCommand('push', 'replace the state')
    .argument('<file>', 'a state file, or - for standard input')
    .option('--force', 'push even if the file has another lineage, or a serial no higher than the current one')
    .addOption(limit(['stateBytes']))
    .addOption(yes());
  stateCommand('history', 'list the saved versions of the state').addOption(systemNamespace());
  stateCommand('rollback', 'make a saved version the current state')
    .argument(
      '[version]',
      'an id from `state history`; default: the previous version, or the last good one if the state was lost or replaced',
    )
    .addOption(systemNamespace())
    .addOption(yes());
  stateCommand(
    'restore',
    'write the saved copy of a state that an apply failed to write; refused if someone has written the state since',
  )
    .argument(
      '[version]',
      'a version that `state history` lists as `aside`; default: the copy that the failure of the Stack names',
    )
    .option('--no-wait', 'if the module has its own backend, do not wait for a runner to carry out the request')
    .addOption(systemNamespace())
    .addOption(yes());
  stateCommand('unlock', 'release a state lock that was left by a runner that no longer exists')
    .option('--id <lock>', "release someone else's lock, if it has this id")
    .option('--no-wait', 'if the module has its own backend, do not wait for a runner to carry out the request')
    .addOption(yes());
  stateCommand(
    'accept',
    'let a Stack that failed with StateMissing or BackendChanged continue with the state as it is now',
  ).addOption(yes());
}
