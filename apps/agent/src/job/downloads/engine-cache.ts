import { on } from 'node:events';
import { createReadStream, createWriteStream, existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rename, rm, chmod, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { FULL_VERSION, removeEntry, type Tool } from '@terrapulse/downloads';
import { PLATFORM } from '@terrapulse/engine';
import type { Entry, Options, ZipFile } from 'yauzl';

/** The file beside each program that has the program's size in bytes. */
const SIZE_FILE = 'size';

/**
 * A folder of downloaded engines, which many agents may share. Each version has its own subfolder. The cache needs no
 * lock, because a subfolder is complete before it gets its final name.
 */
export class EngineCache {
  private readonly dir: string;

  constructor(dir: string) {
    this.dir = dir;
  }

  /** Returns the paths of all subfolders, including any that an agent left unfinished when it died. */
  async entries(): Promise<string[]> {
    return (await readdir(this.dir).catch((): string[] => [])).map((name) => join(this.dir, name));
  }

  async versions(tool: Tool): Promise<string[]> {
    const names = await readdir(this.dir).catch((): string[] => []);
    return names
      .map((name) => name.split('_')[1] ?? '')
      .filter((version) => FULL_VERSION.test(version) && existsSync(this.programOf(tool, version)));
  }

  entryOf(tool: Tool, version: string): string {
    return join(this.dir, `${tool}_${version}_${PLATFORM}`);
  }

  programOf(tool: Tool, version: string): string {
    return join(this.entryOf(tool, version), tool);
  }

  /** Returns whether a cached program no longer has the size that it was added with. If so, tries to remove it. */
  async removeIfDamaged(tool: Tool, version: string): Promise<boolean> {
    const entry = this.entryOf(tool, version);
    const [program, recorded] = await Promise.all([
      stat(this.programOf(tool, version)).catch(() => undefined),
      readFile(join(entry, SIZE_FILE), 'utf8').catch(() => undefined),
    ]);
    if (!program || recorded === undefined || program.size === Number(recorded)) return false;
    await removeEntry(entry);
    return true;
  }

  /**
   * Adds the program in `download`, which is either a zip archive or the program itself. `check` is called with the
   * unpacked program's path. If `check` throws, nothing is added.
   */
  async add(
    tool: Tool,
    version: string,
    download: { file: string; isZip: boolean },
    check: (program: string) => Promise<void>,
  ): Promise<void> {
    await mkdir(this.dir, { recursive: true });
    const draft = await mkdtemp(join(this.dir, '.draft-'));
    try {
      const content = download.isZip ? await openInZip(download.file, tool) : createReadStream(download.file);
      await pipeline(content, createWriteStream(join(draft, tool), { mode: 0o555, flush: true }));
      await check(join(draft, tool));
      await writeFile(join(draft, SIZE_FILE), String((await stat(join(draft, tool))).size));
      // `mkdtemp` makes a private folder, but other runners may have other user ids.
      await chmod(draft, 0o775);
      await rename(draft, this.entryOf(tool, version)).catch((error: unknown) => {
        // Another agent may have added the same version first.
        if (!existsSync(this.programOf(tool, version))) throw error;
      });
    } finally {
      await rm(draft, { recursive: true, force: true });
    }
  }
}

/** Opens the file called `name` in a zip archive. */
async function openInZip(archive: string, name: string): Promise<Readable> {
  const { default: yauzl } = await import('yauzl');
  const zip = await promisify<string, Options, ZipFile>(yauzl.open)(archive, { lazyEntries: true });
  try {
    zip.readEntry();
    for await (const [entry] of on(zip, 'entry', { close: ['end'] }) as AsyncIterable<[Entry]>) {
      if (entry.fileName === name) return await promisify<Entry, Readable>(zip.openReadStream.bind(zip))(entry);
      zip.readEntry();
    }
    throw new Error(`the archive has no file called ${name}`);
  } finally {
    // The archive's file stays open until the returned stream has ended.
    zip.close();
  }
}
