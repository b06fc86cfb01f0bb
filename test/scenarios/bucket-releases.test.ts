import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliCompressSync, brotliDecompressSync } from 'node:zlib';
import { RUNS } from '@terrapulse/api';
import { SqliteStore } from '@terrapulse/local';
import { recordedReleases, releaseDir, startMinio, VERSION } from '@terrapulse/tools';
import { expect, it, onTestFinished } from 'vitest';
import { dumpDatabase, prepareDatabase } from '../releases/database';
import { privateTextIn, RECORDING } from '../releases/fixtures';
import { PADDING } from '../releases/scenario';
import { bucketOn } from '../support/bucket';
import { Machine } from '../support/machine';
import { autoStack, names } from '../support/stacks';
import { until } from '../support/wait';

async function startBucket() {
  const minio = await startMinio();
  onTestFinished(() => minio.stop());
  return { ...(await bucketOn(minio)), credentials: minio.credentials };
}

/** The fixture is a JSON object with the SQLite database and the bucket's objects, each in base64. */
const fixtureFile = (version: string) => join(releaseDir(version), 'bucket.json.br');

const MODULE = `${PADDING}
variable "round" {}
resource "terraform_data" "a" {
  triggers_replace = "marker-\${var.round}"
  provisioner "local-exec" { command = "echo said in round \${var.round}" }
}`;
const app = (round: number) =>
  autoStack('app', MODULE, { vars: { round }, drift: { action: 'Disabled' }, deletionPolicy: 'Destroy' });

if (RECORDING)
  it('records what this release stores in a bucket', async () => {
    // Pointers into the bucket name the data folder, and some are encrypted. So its path cannot be replaced afterwards.
    const dataDir = '/tmp/terrapulse-recording';
    await prepareDatabase(dataDir);
    onTestFinished(() => rmSync(dataDir, { recursive: true }));
    const bucket = await startBucket();
    const machine = new Machine({ ...bucket.credentials, TERRAPULSE_DATA_DIR: dataDir });
    const server = await machine.serve(undefined, ...bucket.flag);
    for (const round of [1, 2, 3]) expect((await machine.apply(app(round), '--wait')).code).toBe(0);
    await until(async () => (await bucket.keys()).filter((key) => key.includes('_history')).length === 3);
    const store = new SqliteStore(join(dataDir, 'terrapulse.db'));
    await until(async () => (await store.list(RUNS)).length === 1);
    store.close();
    server.child.kill('SIGTERM');
    await server.finished;
    const objects: Record<string, string> = {};
    for (const key of await bucket.keys()) objects[key] = (await bucket.read(key)).toString('base64');
    const dump = await dumpDatabase(dataDir);
    expect(privateTextIn(dump, [machine.dir])).toEqual([]);
    const database = dump.toString('base64');
    writeFileSync(fixtureFile(VERSION), brotliCompressSync(JSON.stringify({ database, objects })));
  });

// Release 0.1.0 could not use a bucket.
it.each(recordedReleases().filter((version) => version !== '0.1.0'))(
  'reads the Runs, states and history that release %s stored in a bucket, and destroys with the stored source',
  async (version) => {
    const { database, objects } = JSON.parse(String(brotliDecompressSync(readFileSync(fixtureFile(version)))));
    const bucket = await startBucket();
    const machine = new Machine(bucket.credentials);
    for (const [key, body] of Object.entries<string>(objects)) await bucket.write(key, Buffer.from(body, 'base64'));
    machine.write('.terrapulse/terrapulse.db', Buffer.from(database, 'base64'));
    expect(await machine.runNames()).toEqual(['app-3']);
    await machine.serve(undefined, ...bucket.flag);

    const out = async (...args: string[]) => (await machine.cli(...args)).stdout;
    expect((await out('get', 'runs')).match(/^app-\d/gm)).toEqual(['app-1', 'app-2', 'app-3']);
    for (const round of [1, 2, 3]) {
      expect(await out('logs', `app-${round}`)).toContain(`said in round ${round}`);
      expect(await out('plan', `app-${round}`)).toContain(`"marker-${round}"`);
    }
    expect((await out('history', 'app')).match(/app-\d/g)?.sort()).toEqual(['app-1', 'app-2', 'app-3']);
    const [oldest] = (await out('state', 'history', 'app')).trim().split('\n').at(-1)!.split(' ');
    expect(await out('state', 'pull', 'app', '--id', oldest!)).toContain('marker-1');
    // With a broken module in the spec, only the stored source can do the destroy.
    await machine.apply({ ...app(3), spec: { ...app(3).spec, source: { inline: { 'main.tf': '{' } } } });
    expect(await out('delete', 'stack', 'app', '--yes')).toContain('terraform_data.a: deleted');
    expect(names(await machine.state('app'))).toEqual([]);
  },
);
