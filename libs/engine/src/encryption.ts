import { createDecipheriv, randomBytes } from 'node:crypto';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { CommandResult } from './command-runner';
import { HAS_CHANGES, type Engine, type PlanOptions } from './engine';
import { moduleMentions } from './module-files';

const METHOD = 'terrapulse_probe';
/** Sorts last, so that it wins as the variable would. */
const SETTINGS_FILE = 'zzzzz_terrapulse_encryption_override.tf';
const UNREADABLE = /decryption\s+failed\s+for\s+all|encountered\s+unencrypted\s+payload/;
const [NONCE_BYTES, TAG_BYTES] = [12, 16];

/**
 * Whether OpenTofu reads the state through a `fallback`, so that an apply would write it with the first method.
 * It says that nowhere. So the first method is swapped for one that opens nothing: if the state is still read, the
 * fallback reads it. An answer that says neither counts as yes, since an apply that was not needed does no harm.
 */
export async function readsStateByFallback(engine: Engine, scratchFile: string): Promise<boolean> {
  if (engine.name !== 'tofu') return false;
  const possible =
    settingsOf(engine).includes('fallback') || (await moduleMentions(engine.moduleDir, engine.release, 'fallback'));
  if (!possible) return false;
  const { code } = await withOwnKey(engine, 'state', randomBytes(32), (env) =>
    engine.captureTo(scratchFile, ['state', 'pull'], env),
  );
  return code === 0 || !UNREADABLE.test(await readFile(scratchFile, 'utf8'));
}

export function isEncryptedPlan(planFile: Buffer): boolean {
  return planFile.toString('utf8', 0, 1) === '{';
}

/** Plans again under a key that lasts for this call. So the plan can be read, and is never on disk unencrypted. */
export async function planInMemory(
  engine: Engine,
  scratchFile: string,
  options: PlanOptions,
): Promise<{ result: CommandResult; plan?: Buffer }> {
  const key = randomBytes(32);
  const result = await withOwnKey(engine, 'plan', key, (env) => engine.planQuietly(scratchFile, options, env));
  if (result.code !== 0 && result.code !== HAS_CHANGES) return { result };
  const envelope = JSON.parse(await readFile(scratchFile, 'utf8')) as { encrypted_data: string };
  const sealed = Buffer.from(envelope.encrypted_data, 'base64');
  const cipher = createDecipheriv('aes-256-gcm', key, sealed.subarray(0, NONCE_BYTES));
  cipher.setAuthTag(sealed.subarray(-TAG_BYTES));
  return { result, plan: Buffer.concat([cipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), cipher.final()]) };
}

function settingsOf({ setup, env }: Engine): string {
  return (setup.unitExtras?.readEnv['TF_ENCRYPTION'] ?? env['TF_ENCRYPTION'] ?? '').trim();
}

/** TF_ENCRYPTION is merged over the module's settings. What the user has in it moves to an override file meanwhile. */
async function withOwnKey<T>(
  engine: Engine,
  target: 'state' | 'plan',
  key: Buffer,
  work: (env: Record<string, string>) => Promise<T>,
): Promise<T> {
  const settings = settingsOf(engine);
  const isJson = settings.startsWith('{');
  const file = join(engine.moduleDir, isJson ? `${SETTINGS_FILE}.json` : SETTINGS_FILE);
  const text = isJson ? `{"terraform":{"encryption":${settings}}}` : `terraform {\nencryption {\n${settings}\n}\n}\n`;
  const bytes = JSON.stringify([...key]);
  const method = `method "aes_gcm" "${METHOD}" {\nkeys = { encryption_key = ${bytes}, decryption_key = ${bytes} }\n}`;
  try {
    if (settings) await writeFile(file, text, { mode: 0o600 });
    return await work({ TF_ENCRYPTION: `${method}\n${target} {\nmethod = method.aes_gcm.${METHOD}\n}\n` });
  } finally {
    await rm(file, { force: true });
  }
}
