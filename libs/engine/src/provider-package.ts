import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';

const PLATFORM = `${process.platform}_${process.arch === 'x64' ? 'amd64' : process.arch}`;

/** One release of a provider, for this machine. */
export interface Release {
  /** host/namespace/type */
  address: string;
  version: string;
}

/** Where the engines put a release within a cache folder. */
export function pathOf({ address, version }: Release): string {
  return join(address, version, PLATFORM);
}

/** The releases that a folder with that layout may hold. One that cannot be read holds none. */
export async function releasesIn(dir: string, parts: string[] = []): Promise<Release[]> {
  const names = await readdir(join(dir, ...parts)).catch((): string[] => []);
  const visible = names.filter((name) => !name.startsWith('.'));
  if (parts.length === 3) return visible.map((version) => ({ address: parts.join('/'), version }));
  return (await Promise.all(visible.map((name) => releasesIn(dir, [...parts, name])))).flat();
}

/** An unpacked provider's files, in the order in which they are hashed. */
export async function filesIn(dir: string): Promise<string[]> {
  const files: string[] = [];
  for (const path of await readdir(dir, { recursive: true })) {
    if (!(await stat(join(dir, path))).isDirectory()) files.push(path);
  }
  return files.sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
}

/** The `h1:` hash of a lock file, which is Go's dirhash. */
export async function hashOf(dir: string): Promise<string> {
  const listing = createHash('sha256');
  for (const path of await filesIn(dir)) {
    const content = createHash('sha256');
    for await (const piece of createReadStream(join(dir, path), { highWaterMark: 2 ** 20 })) {
      content.update(piece as Buffer);
    }
    listing.update(`${content.digest('hex')}  ${path}\n`);
  }
  return `h1:${listing.digest('base64')}`;
}
