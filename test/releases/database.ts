import { mkdirSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { SqliteStore } from '@terrapulse/local';
import { SECRETS } from '@terrapulse/platform';
import Database from 'libsql';
import { scratchDir } from '../support/machine';

const SYSTEM = 'terrapulse-system';

/**
 * Prepares a data folder in which a release can be recorded. Terrapulse uses the key in the Secret
 * `terrapulse-delivery-key` when it hashes a Stack's inputs to detect changes. The fixture must include the key, so that
 * the recorded hashes still match later. The key is all zeros, so it is safe to commit.
 */
export async function prepareDatabase(dataDir: string): Promise<void> {
  mkdirSync(dataDir);
  const store = new SqliteStore(join(dataDir, 'terrapulse.db'));
  const key = Buffer.alloc(32).toString('base64');
  await store.create(SECRETS, { metadata: { namespace: SYSTEM, name: 'terrapulse-delivery-key' }, data: { key } });
  store.close();
}

/** Removes the CA's key and this machine's name from a data folder's database, and returns the database. */
export async function dumpDatabase(dataDir: string): Promise<Buffer> {
  const [file, copy] = [join(dataDir, 'terrapulse.db'), join(scratchDir(), 'copy.db')];
  const store = new SqliteStore(file);
  await store.delete(SECRETS, { namespace: SYSTEM, name: 'terrapulse-ca' });
  store.close();
  const database = new Database(file);
  database.prepare('UPDATE objects SET body = replace(body, ?, ?)').run([`"${hostname()}"`, '"a-host"']);
  // VACUUM INTO leaves out the database's free pages, which still contain the deleted CA key.
  database.prepare('VACUUM INTO ?').run([copy]);
  database.close();
  return readFileSync(copy);
}
