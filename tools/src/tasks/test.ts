import { bundle } from '../bundle';
import { installTestEngines } from '../engines';
import { foreground, npmBin } from '../shell';

await Promise.all([installTestEngines(), bundle()]);
process.exitCode = await foreground(npmBin('vitest'), ['run', '--project', 'local', ...process.argv.slice(2)]);
