// A plan's changes do not show a provisioner's command, nor the expression behind a value that is unknown until
// applied. So two plans count as equal only if they were also made from the same code, which this file hashes.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readdir, readFile, readlink, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { codeOf } from '@terrapulse/text';
import { LOCK_FILE, pinsIn, readLockFile } from '../providers/lock-file';
import { hashEach, hashOf, type DigestItem } from './digest';

/** What git, the engine and Terragrunt write among a module's files. It differs from one Run to the next. */
const NOT_CODE = /^(\.git|\.terraform|\.terragrunt-.*|terraform\.tfstate.*)$/;

/**
 * Returns an item for the files of every module that the root module calls, whether it is local or downloaded. Set
 * `includesRoot` if the root module may not be part of the Stack's source, as with a Terragrunt unit. Call this after
 * `init` and before the plan, which may write files of its own.
 */
export async function digestModules(
  moduleDir: string,
  { includesRoot }: { includesRoot: boolean },
): Promise<DigestItem> {
  const manifest = await readFile(join(moduleDir, '.terraform/modules/modules.json'), 'utf8').catch(
    (error: unknown) => {
      if (codeOf(error) === 'ENOENT') return '{}';
      throw error;
    },
  );
  const { Modules: modules = [] } = JSON.parse(manifest) as { Modules?: { Key: string; Dir: string }[] };
  const called = modules
    .filter(({ Key }) => Key !== '')
    .map(({ Key, Dir }) => [`module.${Key}`, resolve(moduleDir, Dir)]);
  const byDir = new Map<string, string>();
  const hashes: Record<string, string> = {};
  for (const [name = '', dir = ''] of [...(includesRoot ? [['the root module', moduleDir]] : []), ...called].sort()) {
    hashes[name] = byDir.get(dir) ?? (await hashOfFolder(dir));
    byDir.set(dir, hashes[name]);
  }
  return { subject: "The modules' files", digest: hashOf(JSON.stringify(hashes)), attributes: hashes };
}

/** Returns an item for the versions of the providers, and of the engine, which is given as its name and version. */
export async function digestVersions(moduleDir: string, engine: string): Promise<DigestItem> {
  const pins = [...(pinsIn(await readLockFile(moduleDir)) ?? [])];
  const versions = { engine, ...Object.fromEntries(pins.map(([address, { version }]) => [address, version])) };
  const digest = hashOf(JSON.stringify(versions));
  return { subject: 'The versions of the engine and the providers', digest, attributes: hashEach(versions) };
}

async function hashOfFolder(dir: string): Promise<string> {
  const parts: string[][] = [];
  for (const entry of await readdir(dir, { withFileTypes: true })) {
    if (NOT_CODE.test(entry.name) || entry.name === LOCK_FILE) continue;
    const path = join(dir, entry.name);
    // A link to a file counts as that file. A link to a folder is not followed, because it could form a loop.
    const isFile = (await stat(path).catch(() => undefined))?.isFile();
    if (entry.isDirectory()) parts.push([entry.name, await hashOfFolder(path)]);
    else if (isFile) parts.push([entry.name, await hashOfFile(path)]);
    else if (entry.isSymbolicLink()) parts.push([entry.name, await readlink(path)]);
  }
  return hashOf(JSON.stringify(parts.sort()));
}

async function hashOfFile(file: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  return hash.digest('hex');
}
