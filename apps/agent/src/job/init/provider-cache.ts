import { lstat, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  describeDiagnostic,
  providerHashOf,
  linkProviders,
  linkProvidersInUnit,
  LOCK_FILE,
  providerPathOf,
  pinsIn,
  ProviderCache,
  readLockFile,
  withHash,
  type CommandResult,
  type CachedProvider,
  type ProviderPin,
  type ProviderRelease,
} from '@terrapulse/engine';
import { JobKind } from '@terrapulse/protocol';
import { messageOf } from '@terrapulse/text';
import { makeRoomFor, useCacheEntries } from '../downloads/cache-usage';
import type { JobContext } from '../job-context';
import { initWithLinkedProviders } from './link-providers';

export interface CachedInit {
  result: CommandResult;
  /** True if the next init of this module can take every provider that this one downloaded from the cache. */
  cached: boolean;
}

/**
 * Runs `init` with the provider cache that Runs share, and adds any providers that init downloads to that cache.
 * Terraform processes cannot safely share a cache folder (https://github.com/hashicorp/terraform/issues/31964), so the
 * engine gets a private cache folder that contains links into the shared cache. `upgrades` is true if init may choose
 * other versions than those in the dependency lock file.
 */
export async function withProviderCache(
  context: JobContext,
  { init, upgrades }: { init: () => Promise<CommandResult>; upgrades: boolean },
): Promise<CachedInit> {
  const dir = context.caches.providersDir;
  if (dir === undefined || hasOwnCache(context)) return { result: await init(), cached: false };
  const shared = new ProviderCache(dir);
  const cache = new JobProviderCache(context, shared);
  const pinned = await readLockFile(context.engine.rootDir);
  const pins = pinsIn(pinned);
  // If the dependency lock file cannot be parsed, there is no way to tell which cached providers it accepts. So run
  // init without the cache.
  if (!pins) return { result: await init(), cached: false };
  let offered = await cache.choose(pinned, pins, upgrades);
  const locked = offered.filter(({ address, version }) => pins.get(address)?.version === version);
  await useCacheEntries(
    context,
    locked.map((entry) => shared.entryDirOf(entry)),
  );
  let cacheDir = await cache.offer(offered);
  // A Terragrunt unit is left out, because the folder in which its providers belong is not known before init.
  const isPlainApply = context.assign.kind === JobKind.APPLY && !context.assign.terragrunt;
  const linked = isPlainApply ? locked.filter(({ address, hash }) => pins.get(address)?.hashes.includes(hash)) : [];
  let result = await initWithLinkedProviders(context.engine, linked, init);
  if (await cache.dropDamaged(offered, result)) {
    await forgetProviders(context, pinned);
    offered = [];
    cacheDir = await cache.offer(offered);
    result = await init();
  }
  return { result, cached: result.code === 0 && (await cache.share(cacheDir, pins, offered)) };
}

/**
 * The path prefix of the private cache folders. The folders are outside the source, so that they are not included in
 * the archive of a saved plan.
 */
const privatePrefix = ({ workspace }: JobContext): string => join(workspace.root, 'providers-');

function hasOwnCache(context: JobContext): boolean {
  const { TF_PLUGIN_CACHE_DIR: dir, TG_PROVIDER_CACHE: served = '' } = context.engine.env;
  if (context.assign.terragrunt && /^(1|t|true)$/i.test(served)) return true;
  return Boolean(dir && !dir.startsWith(privatePrefix(context)));
}

/**
 * Undoes an init: removes the installed providers, and restores the dependency lock file. `pinned` is that file's
 * original text, from the source. The lock file must be restored because init may have written the hash of a damaged
 * provider into it.
 */
async function forgetProviders({ engine }: JobContext, pinned: string): Promise<void> {
  await rm(join(engine.moduleDir, '.terraform/providers'), { recursive: true, force: true });
  for (const dir of [engine.moduleDir, engine.rootDir]) await rm(join(dir, LOCK_FILE), { force: true });
  if (pinned) await writeFile(join(engine.rootDir, LOCK_FILE), pinned);
}

class JobProviderCache {
  private readonly context: JobContext;
  private readonly shared: ProviderCache;

  constructor(context: JobContext, shared: ProviderCache) {
    this.context = context;
    this.shared = shared;
  }

  /**
   * Returns the cached providers that the dependency lock file accepts. The engine must not be given a cached copy that
   * the lock file rejects: Terraform would fail, and OpenTofu would download the provider and unpack it over that copy.
   */
  async choose(pinned: string, pins: Map<string, ProviderPin>, upgrades: boolean): Promise<CachedProvider[]> {
    const wanted = (await this.shared.list()).filter(
      ({ address, version }) => upgrades || !pins.has(address) || pins.get(address)?.version === version,
    );
    const found = await Promise.all(wanted.map((release) => this.find(release)));
    const chosen: CachedProvider[] = [];
    let lockFile = pinned;
    for (const entry of found.filter((entry) => entry !== undefined)) {
      const pin = pins.get(entry.address);
      const hashes = pin?.version === entry.version ? pin.hashes : [];
      if (hashes.length > 0 && !hashes.includes(entry.hash)) {
        // The lock file does not list this cached copy's hash, which is normal if the lock file was made on another
        // platform. For this platform, such a lock file has only the hash of the provider's zip archive, and the
        // unpacked copy cannot be checked against that hash. So use the copy only if an earlier init downloaded
        // identical files and verified them against a lock file with the same hashes.
        if (!this.shared.wasVerified(entry, hashes)) continue;
        lockFile = withHash(lockFile, entry.address, entry.hash);
      }
      chosen.push(entry);
    }
    if (lockFile !== pinned) {
      // The lock file is removed first, because it may be a symlink to a file that other modules share.
      await rm(join(this.context.engine.rootDir, LOCK_FILE));
      await writeFile(join(this.context.engine.rootDir, LOCK_FILE), lockFile);
    }
    return chosen;
  }

  /**
   * Points the engine at a new private cache folder with links to `entries`, and returns its path. Each init needs a
   * new folder, because the providers that an earlier init installed still link into the earlier folder.
   */
  async offer(entries: CachedProvider[]): Promise<string> {
    const { assign, engine, workspace } = this.context;
    const dir = await mkdtemp(privatePrefix(this.context));
    await (assign.terragrunt ? linkProvidersInUnit(dir, entries, workspace.root) : linkProviders(dir, entries));
    // Without TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE, the engine ignores the cache for a module that has no
    // lock file, and downloads every provider again.
    engine.extendEnv({ TF_PLUGIN_CACHE_DIR: dir, TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE: '1' });
    return dir;
  }

  /**
   * Removes damaged providers from the shared cache. Returns whether init must run again, because a provider that it
   * used was damaged, or was pruned meanwhile. Init has already hashed every provider that it installed. So, to save
   * time, a provider is hashed again here only if init rejected it or wrote a different hash for it into the lock file.
   */
  async dropDamaged(offered: CachedProvider[], { code, errors }: CommandResult): Promise<boolean> {
    const pins = pinsIn(await readLockFile(this.context.engine.moduleDir));
    const errorText = errors.map((error) => describeDiagnostic(error)).join('\n');
    let mustRepeat = false;
    for (const entry of offered) {
      const pin = pins?.get(entry.address);
      const used = pin?.version === entry.version;
      const name = entry.address.slice(entry.address.indexOf('/') + 1);
      const refused = code !== 0 && errorText.includes(`${name} v${entry.version}`);
      if (!used && !refused) continue;
      // When run as root, OpenTofu silently unpacks a download over a corrupt copy in the cache. Only the files'
      // modification times reveal the overwrite, and `find` checks those times.
      const found = await this.find(entry);
      const isSuspect = refused || !pin?.hashes.includes(entry.hash);
      const isDamaged = found !== undefined && isSuspect && (await this.shared.isDamaged(entry));
      if (isDamaged) await this.drop(entry, 'its content has changed');
      mustRepeat ||= isDamaged || !found;
    }
    return mustRepeat;
  }

  /** Adds the providers that init downloaded to the shared cache. Returns whether the next init can use all of them. */
  async share(cacheDir: string, pinned: Map<string, ProviderPin>, offered: CachedProvider[]): Promise<boolean> {
    const pins = [...(pinsIn(await readLockFile(this.context.engine.moduleDir)) ?? [])];
    const installed = pins.map(([address, { version = '', hashes }]) => ({ address, version, hashes }));
    await useCacheEntries(
      this.context,
      installed.map((release) => this.shared.entryDirOf(release)),
    );
    let keptAll = true;
    for (const { hashes, ...release } of installed) {
      const { address, version } = release;
      const download = join(cacheDir, providerPathOf(release));
      // Only a real folder is a new download. A symlink leads to the shared cache, or to a mirror on disk.
      if (!(await lstat(download).catch(() => undefined))?.isDirectory()) continue;
      // If init downloaded a provider although it was offered the cached copy, the next init will do so too.
      keptAll &&= !offered.some((entry) => entry.address === address && entry.version === version);
      try {
        const hash = await providerHashOf(download);
        await makeRoomFor(this.context, download);
        await this.shared.add(release, download, hash);
        const [entry, before] = [await this.shared.find(release), pinned.get(address)];
        if (entry?.hash === hash && hashes.includes(hash) && before?.version === version) {
          await this.shared.noteVerified(entry, before.hashes);
        }
      } catch (error) {
        keptAll = false;
        this.context.progress.warn(
          `The provider cache could not keep ${address} ${version}, so the next run downloads it again: ${messageOf(error)}`,
        );
      }
    }
    return keptAll;
  }

  /** Returns a release from the shared cache. A damaged copy is removed, with a warning. */
  private find(release: ProviderRelease): Promise<CachedProvider | undefined> {
    return this.shared.find(release).catch((error: unknown) => this.drop(release, messageOf(error)));
  }

  private async drop(release: ProviderRelease, why: string): Promise<undefined> {
    this.context.progress.warn(
      `The provider cache's copy of ${release.address} ${release.version} is damaged, and is not used: ${why}.`,
    );
    // Errors are ignored: another agent may have removed the entry first, or the cache may be read-only.
    await this.shared.remove(release).catch(() => undefined);
  }
}
