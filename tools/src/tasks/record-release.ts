// Records this version in test/fixtures/releases. Name parts to record only those: contracts, local, cluster.
import { recordContracts } from '../compatibility/contracts';
import { releaseDir } from '../releases';
import { foreground, TaskError, VERSION } from '../shell';

/** The test that opens a platform's fixtures also records them, so that it has the suite's engines and cluster. */
async function recordBy(script: string, test: string): Promise<void> {
  const env = { ...process.env, TERRAPULSE_RECORD_RELEASE: '1' };
  if ((await foreground('npm', ['run', '--silent', script, '--', test], { env })) !== 0)
    throw new TaskError(`${test} could not record the release.`);
}

const PARTS: Record<string, () => Promise<void>> = {
  contracts: () => recordContracts(releaseDir(VERSION)),
  local: () => recordBy('test', 'test/local/releases.test.ts'),
  cluster: () => recordBy('test:cluster', 'test/cluster/releases.test.ts'),
};

const asked = process.argv.slice(2);
for (const name of asked.length > 0 ? asked : Object.keys(PARTS)) {
  const record = PARTS[name];
  if (!record) throw new TaskError(`There is no part "${name}". There are: ${Object.keys(PARTS).join(', ')}.`);
  await record();
}
