import { Option } from 'commander';
import { yes } from '../args/flags';
import { NAME, WAIT, type DefineCommand } from './define';

export function defineApprovalCommands(command: DefineCommand): void {
  command('review', 'show the waiting plans, grouped by what they do', () => import('../commands/runs/review'))
    .option('-l, --selector <selector>', 'only the Stacks with these labels, such as env=prod')
    .option('-A, --all-namespaces', 'in every namespace')
    .addOption(new Option('-o, --output <format>', 'print the groups as data').choices(['json']));
  command('approve', 'approve the plan that is waiting, or a group of plans', () => import('../commands/runs/approve'))
    .argument('[name]', NAME)
    .option('--plan <id>', 'approve only if this is the plan that is waiting')
    .addOption(
      new Option('--group <id>', 'approve the plans that `review` listed under this id, in waves').conflicts('plan'),
    )
    .option('-l, --selector <selector>', 'with --group: the selector that `review` was given')
    .option('-A, --all-namespaces', 'with --group: `review` was given -A')
    .addOption(yes())
    .option('--wait', `${WAIT}; with --group, 0 only if every plan was applied`);
}
