import { bundle } from '../bundle';
import { installTestEngines } from '../engines';
import { forgetProvoked } from '../provoked';
import { foreground, npmBin } from '../shell';
import { FOR_SCENARIOS } from '../suite-programs';

const args = process.argv.slice(2);
const suite = ['scenarios', 'parity'].find((name) => args.includes(`--${name}`)) ?? 'local';

/** Returns the arguments that leave out what cannot run. On x86-64 Linux, nothing is ever left out. */
async function installOrSkip(): Promise<string[]> {
  try {
    await installTestEngines();
    if (suite === 'scenarios') await Promise.all(FOR_SCENARIOS.map((step) => step()));
    return [];
  } catch (error) {
    const machine = `${process.platform} on ${process.arch}`;
    const noPackage = error instanceof Error && /does not exist|nothing provides|not installable/.test(error.message);
    if (!noPackage || machine === 'linux on x64') throw error;
    console.log(`SKIPPED test/${suite}: conda-forge lacks one of its programs for ${machine}.`);
    return ['--exclude', `test/${suite}/**`, '--passWithNoTests'];
  }
}

if (suite === 'local') forgetProvoked();
const [skipping] = await Promise.all([installOrSkip(), bundle()]);
const projects = (suite === 'local' ? ['alone', 'local'] : [suite]).map((name) => `--project=${name}`);
const filters = args.filter((arg) => arg !== `--${suite}`);
process.exitCode = await foreground(npmBin('vitest'), ['run', ...projects, ...skipping, ...filters]);
