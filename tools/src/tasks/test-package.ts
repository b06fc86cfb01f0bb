import { foreground, npmBin } from '../shell';

process.exitCode = await foreground(npmBin('vitest'), ['run', '--project', 'package', ...process.argv.slice(2)]);
