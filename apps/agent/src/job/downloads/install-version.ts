import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { trustedCas } from '@terrapulse/credentials';
import {
  compareVersions,
  Downloader,
  DownloadError,
  EngineOrigin,
  PUBLISHERS,
  type Releases,
  type Tool,
  type ToolSource,
} from '@terrapulse/downloads';
import { PLATFORM } from '@terrapulse/engine';
import { FailureError } from '@terrapulse/failures';
import type { Mirror } from '@terrapulse/protocol';
import { codeOf, messageOf } from '@terrapulse/text';
import type { JobContext } from '../job-context';
import { makeRoomFor, useCacheEntries } from './cache-usage';
import { EngineCache } from './engine-cache';
import { mirroredReleases } from './mirror';
import { ANY_VERSION, bestOf, type WantedVersion } from './wanted-version';

/**
 * The error codes that mean that the shared cache cannot take another engine. ENOENT is what Node's recursive `mkdir`
 * reports on a read-only volume.
 */
const UNWRITABLE = ['ENOSPC', 'EDQUOT', 'EACCES', 'EPERM', 'EROFS', 'ENOENT'];

/** Finds and downloads versions of one tool. Its methods throw a DownloadError if the version cannot be had. */
export class VersionInstaller {
  private readonly context: JobContext;
  private readonly tool: Tool;
  private readonly source: ToolSource;
  private readonly mirror: Mirror | undefined;
  private readonly shared: EngineCache | undefined;

  constructor(context: JobContext, tool: Tool, from: { source: ToolSource; mirror: Mirror | undefined }) {
    const { enginesDir } = context.caches;
    this.context = context;
    this.tool = tool;
    this.source = from.source;
    this.mirror = from.mirror;
    this.shared = enginesDir === undefined ? undefined : new EngineCache(enginesDir);
  }

  /** Chooses the version to install. A cached version is preferred, so that most Runs need not ask the publisher. */
  async choose(wanted: WantedVersion): Promise<string> {
    const { title, oldest } = PUBLISHERS[this.tool];
    const isSupported = (version: string): boolean => compareVersions(version, oldest.version) >= 0;
    const cached = wanted.only ? undefined : bestOf((await this.shared?.versions(this.tool)) ?? [], wanted);
    if (cached !== undefined) return cached;
    const candidates = wanted.exact === undefined ? await (await this.releases()).versions() : [wanted.exact];
    const chosen = bestOf(candidates.filter(isSupported), wanted);
    if (chosen !== undefined) return chosen;
    const newest = bestOf(candidates, ANY_VERSION);
    throw new DownloadError(
      'not-found',
      bestOf(candidates, wanted) === undefined
        ? `No release of ${title} fits. The newest is ${newest ?? 'a pre-release'}.`
        : `Terrapulse downloads ${title} only from version ${oldest.version} on, because ${oldest.because}.`,
    );
  }

  /** Returns the path of the program in this version, after downloading it if it is not cached. */
  async install(version: string): Promise<string> {
    const { context, tool, shared } = this;
    // A damaged copy stays in a read-only cache.
    const isDamaged = await shared?.removeIfDamaged(tool, version);
    if (isDamaged)
      context.progress.warn(`The cache's copy of ${tool} ${version} is damaged, so it is downloaded again.`);
    const isCached = !isDamaged && (await shared?.versions(tool))?.includes(version);
    const cache = shared && isCached ? shared : await this.download(version);
    await useCacheEntries(context, [cache.entryOf(tool, version)]);
    return cache.programOf(tool, version);
  }

  /** Downloads a version, and returns the cache that has it. */
  private async download(version: string): Promise<EngineCache> {
    const { context, tool } = this;
    const { downloads } = context.progress;
    const file = join(context.workspace.root, PUBLISHERS[tool].archive(version, PLATFORM));
    let cache: EngineCache | undefined;
    context.log(`Downloading ${tool} ${version}.`);
    downloads.start(`${tool} ${version}`);
    try {
      await (await this.releases()).download(version, PLATFORM, file);
      return (cache = await this.unpack(version, file));
    } finally {
      downloads.stop({ cached: this.shared !== undefined && cache === this.shared });
      await rm(file, { force: true });
    }
  }

  /** Unpacks a download into the shared cache. If that cache is missing or cannot be written, uses the job's folder. */
  private async unpack(version: string, file: string): Promise<EngineCache> {
    const { context, tool, shared } = this;
    const check = async (program: string): Promise<void> => {
      const { code, output, version: found } = await context.engine.askVersion(tool, program);
      context.signal.throwIfAborted();
      if (code !== 0) {
        throw new FailureError('EngineMissing', {
          message: `${tool} ${version} was downloaded and verified, but does not run on this runner.`,
          hint: `Put a build of ${tool} ${version} that runs there on the runner's PATH, or ask for another version.`,
          evidence: output.split('\n').filter(Boolean).slice(0, 5),
        });
      }
      // Terragrunt's signed checksums do not name the version, so a server could pass one release off as another. Only
      // Terragrunt has builds that report no version.
      if (found === version || (found === undefined && tool === 'terragrunt')) return;
      throw new DownloadError('unverified', `The download of ${tool} ${version} is version ${found ?? 'unknown'}.`);
    };
    const addTo = async (cache: EngineCache): Promise<EngineCache> => {
      await cache.add(tool, version, { file, isZip: file.endsWith('.zip') }, check);
      return cache;
    };
    try {
      await makeRoomFor(context, file);
      if (shared) return await addTo(shared);
    } catch (error) {
      if (!UNWRITABLE.includes(codeOf(error) ?? '')) throw error;
      context.progress.warn(`The cache could not keep ${tool} ${version}: ${messageOf(error)}`);
    }
    return addTo(new EngineCache(join(context.workspace.root, 'engines')));
  }

  private async releases(): Promise<Releases> {
    const { context, tool, mirror } = this;
    const { engine, signal } = context;
    if (mirror) return mirroredReleases(mirror, tool, signal);
    const { env } = engine;
    const http = { allowsLoopback: true, env, tls: { ca: await trustedCas({ credentials: [], env }) } };
    return new EngineOrigin(tool, this.source, new Downloader({ http, signal }));
  }
}
