import { createHash, randomUUID } from 'node:crypto';
import { constants, existsSync } from 'node:fs';
import { access, chmod, copyFile, mkdir, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { filesIn, hashOf, pathOf, releasesIn, type Release } from './provider-package';

export interface Entry extends Release {
  /** The unpacked provider. */
  dir: string;
  hash: string;
}

interface Manifest {
  hash: string;
  /** Each file's size and time, which show most damage without reading it. */
  stamps: Record<string, string>;
}

const MANIFEST = 'manifest.json';
const PACKAGE = 'package';
/** No copy takes this long, so its agent is gone. */
const ABANDONED_MS = 60 * 60 * 1000;

/**
 * The folder of providers that many agents share, on any number of machines. It needs no lock: an entry comes and goes
 * by one rename, and its package never changes in between.
 */
export class ProviderShelf {
  private readonly root: string;
  private readonly staging: string;

  constructor(dir: string) {
    this.root = join(dir, 'v1');
    this.staging = join(this.root, '.staging');
  }

  list(): Promise<Release[]> {
    return releasesIn(this.root);
  }

  /** Undefined if there is none. Throws if it is plainly damaged. */
  async find(release: Release): Promise<Entry | undefined> {
    const home = this.homeOf(release);
    if (!existsSync(home)) return undefined;
    const dir = join(home, PACKAGE);
    const { hash, stamps } = JSON.parse(await readFile(join(home, MANIFEST), 'utf8')) as Manifest;
    for (const [path, stamp] of Object.entries(stamps)) {
      if ((await stampOf(join(dir, path))) !== stamp) throw new Error(`${path} has changed`);
      if (path.startsWith('terraform-provider-')) await access(join(dir, path), constants.X_OK);
    }
    return { ...release, dir, hash };
  }

  /** The first copy of a release wins. */
  async add(release: Release, source: string, hash: string): Promise<void> {
    const home = this.homeOf(release);
    if (existsSync(home)) return;
    await this.sweep();
    const draft = join(this.staging, randomUUID());
    try {
      const manifest: Manifest = { hash, stamps: {} };
      for (const path of await filesIn(source)) {
        const copy = join(draft, PACKAGE, path);
        await mkdir(dirname(copy), { recursive: true });
        await copyFile(join(source, path), copy, constants.COPYFILE_FICLONE);
        await chmod(copy, 0o555);
        manifest.stamps[path] = await stampOf(copy);
      }
      await writeFile(join(draft, MANIFEST), JSON.stringify(manifest));
      await mkdir(dirname(home), { recursive: true });
      await rename(draft, home);
    } catch (error) {
      if (!existsSync(home)) throw error;
    } finally {
      await rm(draft, { recursive: true, force: true });
    }
  }

  async remove(release: Release): Promise<void> {
    const doomed = join(this.staging, randomUUID());
    await mkdir(this.staging, { recursive: true });
    await rename(this.homeOf(release), doomed);
    await rm(doomed, { recursive: true, force: true });
  }

  /** Reads all of it, so it is for an entry that is under suspicion. */
  async isIntact({ dir, hash }: Entry): Promise<boolean> {
    return (await hashOf(dir).catch(() => undefined)) === hash;
  }

  /** Records that an engine, given a lock file with only these hashes, accepted a download with the entry's content. */
  async noteVerified(entry: Entry, hashes: string[]): Promise<void> {
    if (!this.wasVerified(entry, hashes)) await writeFile(this.proofOf(entry, hashes), '');
  }

  wasVerified(entry: Entry, hashes: string[]): boolean {
    return existsSync(this.proofOf(entry, hashes));
  }

  private proofOf(entry: Entry, hashes: string[]): string {
    const digest = createHash('sha256').update([entry.hash, ...hashes.toSorted()].join('\n'));
    return join(this.homeOf(entry), `verified-${digest.digest('hex')}`);
  }

  private homeOf(release: Release): string {
    return join(this.root, pathOf(release));
  }

  private async sweep(): Promise<void> {
    await mkdir(this.staging, { recursive: true });
    for (const name of await readdir(this.staging)) {
      const path = join(this.staging, name);
      try {
        if (Date.now() - (await stat(path)).mtimeMs > ABANDONED_MS) await rm(path, { recursive: true, force: true });
      } catch {
        // Another agent has finished with it, or owns it.
      }
    }
  }
}

async function stampOf(file: string): Promise<string> {
  const { size, mtimeMs } = await stat(file);
  return `${size} ${mtimeMs}`;
}
