// Reads and writes the whole state in a module's own backend, with the engine's `state pull` and `state push`.
import { randomUUID } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import {
  decryptState,
  isEncryptedState,
  isUnlockError,
  printedBytes,
  summariseState,
  type Captured,
} from '@terrapulse/engine';
import { FailureError } from '@terrapulse/failures';
import type { JobContext } from '../job-context';
import { explainStateCommand, sendResults } from './requests';

/**
 * Returns the backend's state. This function deliberately leaves the state out of the job's report to the control
 * plane. The backend may be empty until a restore is done, and a report of an empty backend would make the control
 * plane conclude that the state is lost.
 */
export async function readBackend(context: JobContext): Promise<Buffer | undefined> {
  const state = printedState(context, await context.engine.capture(['state', 'pull']));
  return summariseState(state).lineage === '' ? undefined : state;
}

/** Returns a copy of a state in plain text, which is the only form that `state push` accepts. */
export async function plainCopy(context: JobContext, copy: Buffer): Promise<Buffer> {
  if (!isEncryptedState(copy)) return copy;
  const plain = printedState(
    context,
    await decryptState(context.engine, copy, join(context.workspace.root, 'decrypt')),
  );
  if (plain) return plain;
  throw new FailureError('InitFailed', { message: 'The engine printed nothing when asked to decrypt the copy.' });
}

/**
 * Writes `copy` to the backend as the successor of `stored`. The engine takes the lock, and accepts the copy only if it
 * has the same lineage as the backend's state and a higher serial. The copy gets exactly the next serial, so the push
 * fails if anyone has written since `stored` was read.
 */
export async function pushAfter(context: JobContext, copy: Buffer, stored: Buffer | undefined): Promise<Captured> {
  const { lineage, serial } = summariseState(stored ?? copy);
  // The state is edited as text, because parsing it would round large numbers. Engines write `serial` and `lineage`
  // before any nested value, so the first match of each is the top-level field.
  const text = copy
    .toString()
    .replace(/"serial":\s*\d+/, `"serial": ${serial + 1}`)
    // Always set a lineage. An engine that could not read its backend leaves the lineage empty, and `state push` would
    // let a file with an empty lineage overwrite any state.
    .replace(/"lineage":\s*"[^"]*"/, () => `"lineage": ${JSON.stringify(lineage || randomUUID())}`);
  const notBefore = new Date().toISOString();
  const result = await pushAsItIs(context, text);
  if (result.errors.some(isUnlockError)) {
    const claim = { host: hostname(), notBefore, notAfter: new Date().toISOString() };
    await sendResults(context, { type: 'lockLeft', claim });
  }
  return result;
}

export async function pushAsItIs({ engine, workspace }: JobContext, state: Buffer | string): Promise<Captured> {
  const file = join(workspace.root, 'pushed.tfstate');
  await writeFile(file, state, { mode: 0o600 });
  return engine
    .capture(['state', 'push', '-no-color', '-lock=true', '-lock-timeout=0s', file])
    .finally(() => rm(file, { force: true }));
}

function printedState(context: JobContext, result: Captured): Buffer | undefined {
  if (result.code !== 0) throw explainStateCommand(context, result);
  return printedBytes(result.output);
}
