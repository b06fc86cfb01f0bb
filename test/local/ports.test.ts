import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { dataDirAt, ProcessLauncher, SqliteStore } from '@terrapulse/local';
import { ROOT } from '@terrapulse/tools';
import { onTestFinished } from 'vitest';
import { portsContract } from '../contract';
import { scratchDir } from '../support/machine';

portsContract(async () => {
  const dataDir = dataDirAt(scratchDir());
  const store = new SqliteStore(dataDir.database);
  onTestFinished(() => store.close());
  return {
    store,
    namespace: 'team',
    otherNamespace: 'other',
    newLauncher: () => new ProcessLauncher({ dataDir, agentScript: join(ROOT, 'dist/apps/agent/main.js'), env: {} }),
    tokenOf: async ({ namespace, name }) =>
      readFileSync(join(dataDir.runners, `${namespace}_${name}`, 'token'), 'utf8'),
  };
});
