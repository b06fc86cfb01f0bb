// Records the current version in test/fixtures/releases, so that later versions can be tested for compatibility with
// it. The arguments choose the parts to record: `contracts` (the proto, the CRDs and the commit's id), `local` and
// `cluster` (the data that is stored on each platform), and `bucket`. The default is all four.
import { writeFile } from 'node:fs/promises';
import { recordContracts } from '../compatibility/contracts';
import { commitFileOf, releaseDir } from '../releases';
import { capture, foreground, TaskError, VERSION } from '../shell';

/**
 * Records a platform's stored data by running `test` with TERRAPULSE_RECORD_RELEASE set. A test does the recording,
 * because tests already set up the engines and the cluster that a recording needs.
 */
async function recordBy(script: string, test: string): Promise<void> {
  const env = { ...process.env, TERRAPULSE_RECORD_RELEASE: '1' };
  if ((await foreground('npm', ['run', '--silent', script, '--', test], { env })) !== 0)
    throw new TaskError(`${test} could not record the release.`);
}

const PARTS: Record<string, () => Promise<void>> = {
  contracts: async () => {
    await recordContracts(releaseDir(VERSION));
    await writeFile(commitFileOf(VERSION), await capture('git', ['rev-parse', 'HEAD']));
  },
  local: () => recordBy('test', 'test/local/releases.test.ts'),
  bucket: () => recordBy('test:scenarios', 'test/scenarios/bucket-releases.test.ts'),
  cluster: () => recordBy('test:cluster', 'test/cluster/releases.test.ts'),
};

const asked = process.argv.slice(2);
for (const name of asked.length > 0 ? asked : Object.keys(PARTS)) {
  const record = PARTS[name];
  if (!record) throw new TaskError(`There is no part "${name}". There are: ${Object.keys(PARTS).join(', ')}.`);
  await record();
}
