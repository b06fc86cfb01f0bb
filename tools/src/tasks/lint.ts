import { capture, foreground, npmBin } from '../shell';

// Without a cached project graph, the module-boundary rule only warns that it was skipped.
await capture(npmBin('nx'), ['show', 'projects']);
const codes = [
  await foreground(npmBin('eslint'), ['--max-warnings', '0', '.']),
  await foreground(npmBin('prettier'), ['--check', '--log-level', 'warn', '.']),
  await foreground(npmBin('buf'), ['lint', 'proto']),
  await foreground(npmBin('buf'), ['format', '--diff', '--exit-code', 'proto']),
];
process.exitCode = Math.max(...codes);
