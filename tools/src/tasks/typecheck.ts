import { foreground, npmBin } from '../shell';

// The page has the browser's globals, which nothing else may use.
const projects = ['tsconfig.json', 'apps/dashboard/tsconfig.json'];
const codes = await Promise.all(projects.map((project) => foreground(npmBin('tsc'), ['--project', project])));
process.exitCode = Math.max(...codes);
