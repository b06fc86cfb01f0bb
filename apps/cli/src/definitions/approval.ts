import { yes } from '../args/flags';
import { NAME, WAIT, type DefineCommand } from './define';

export function defineApprovalCommands(command: DefineCommand): void {
  command('approve', 'approve the plan that is waiting', () => import('../commands/runs/approve'))
    .argument('<name>', NAME)
    .option('--plan <id>', 'approve only if this is the plan that is waiting')
    .addOption(yes())
    .option('--wait', WAIT);
}
