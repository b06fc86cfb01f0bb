import type { Command } from 'commander';
import { collect, filename, selector, systemNamespace } from '../args/flags';
import type { DefineCommand } from './define';

export function definePolicyCommands(program: Command, command: DefineCommand): void {
  const policy = program.command('policy').description('try a Policy before it is enforced');
  command(
    'test',
    'judge stored plans by a Policy, and change nothing; the exit code is 0 if all pass, 2 if one would be held, 1 if one would be denied',
    () => import('../commands/policy/test'),
    policy,
  )
    .argument('[policy]', 'a Policy that exists already')
    .addOption(filename('a manifest with Policies, a .rego file, or a folder of either'))
    .option('--plan <file>', 'judge this output of `show -json` instead of the stored plans; repeatable', collect)
    .addOption(selector('Stacks'))
    .addOption(systemNamespace());
}
