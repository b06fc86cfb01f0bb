import { bundle } from '../bundle';
import { installTestEngines } from '../engines';
import { installTestPrograms } from '../programs';
import { forgetProvoked } from '../provoked';
import { foreground, npmBin } from '../shell';

/** Returns the arguments that leave out what cannot run. On x86-64 Linux, nothing is ever left out. */
async function installEnginesOrSkip(): Promise<string[]> {
  try {
    await installTestEngines();
    await installTestPrograms();
    return [];
  } catch (error) {
    const machine = `${process.platform} on ${process.arch}`;
    const noPackage = error instanceof Error && /does not exist|nothing provides|not installable/.test(error.message);
    if (!noPackage || machine === 'linux on x64') throw error;
    console.log(`SKIPPED test/local: conda-forge lacks one of its engines, providers or programs for ${machine}.`);
    return ['--exclude', 'test/local/**'];
  }
}

forgetProvoked();
const [skipping] = await Promise.all([installEnginesOrSkip(), bundle()]);
process.exitCode = await foreground(npmBin('vitest'), [
  'run',
  '--project',
  'local',
  ...skipping,
  ...process.argv.slice(2),
]);
