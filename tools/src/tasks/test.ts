import { bundle } from '../bundle';
import { installTestEngines } from '../engines';
import { forgetProvoked } from '../provoked';
import { foreground, npmBin } from '../shell';

forgetProvoked();
await Promise.all([installTestEngines(), bundle()]);
process.exitCode = await foreground(npmBin('vitest'), ['run', '--project', 'local', ...process.argv.slice(2)]);
