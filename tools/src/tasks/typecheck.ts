import { foreground, npmBin } from '../shell';

process.exitCode = await foreground(npmBin('tsc'), ['--project', 'tsconfig.json']);
