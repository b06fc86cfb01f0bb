import { rm } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import {
  canonicalJson,
  keyOf,
  refOf,
  sha256,
  type GitSpec,
  type Ref,
  type ResourceType,
  type SourceSpec,
} from '@terrapulse/api';
import { parseAddress, type AddressGuard, type Credential } from '@terrapulse/credentials';
import { FailureError } from '@terrapulse/failures';
import { isStoreError, type Network, type Store } from '@terrapulse/platform';
import { durationMs } from '@terrapulse/text';
import { directoryFetcher, type DirectoryOptions } from './directory/fetcher';
import { fluxFetcher } from './flux/fetcher';
import { GitFetcher } from './git/fetcher';
import { GitMerges } from './git/merges';
import { SourcePoller, type PollerOptions, type SourceState } from './source/poller';
import type { Fetcher } from './source/version';

export interface SourcesOptions extends DirectoryOptions, Pick<PollerOptions, 'onFetched'> {
  store: Store;
  cacheDir: string;
  trustsHost: boolean;
  /**
   * Restricts which addresses may be called. By default, loopback is allowed only if `trustsHost` is set, which it is
   * under `terrapulse serve` but not on a cluster.
   */
  guard?: AddressGuard;
  /** The namespaces that the control plane serves. Undefined means all. */
  namespaces?: string[];
  network: Network;
  /** Called for each Stack whose source or other inputs may have changed. */
  onChange: (stack: Ref) => void;
  onWatchError: (error: unknown) => void;
}

export interface SourceRequest {
  spec: SourceSpec;
  credential: Credential | undefined;
  /**
   * A Stack can ask for its source to be fetched now, without waiting for the next poll. This list has an opaque id for
   * each time that it has asked. An id that was not in the Stack's previous call to `follow` forces a new fetch.
   */
  requests: string[];
}

interface SharedSource {
  key: string;
  /**
   * The key that matches this source to a change notification: the repository's host and path for a git push webhook,
   * or the object's kind, namespace and name for a Flux watch event.
   */
  topic: string | undefined;
  poller: SourcePoller;
  dir: string;
  /** The poll interval that each subscribed Stack asks for, by the Stack's key. */
  intervalsMs: Map<string, number>;
}

const DIRECTORY_INTERVAL_MS = 2000;
/**
 * The poll interval for a Flux source. Changes normally arrive through a watch, so polling is needed only to notice
 * that Flux has been installed.
 */
const FLUX_INTERVAL_MS = 15_000;

/** Polls the git, Flux and directory sources of all Stacks. Stacks that name the same source share one poller. */
export class Sources {
  private readonly options: SourcesOptions;
  private readonly sources = new Map<string, SharedSource>();
  private readonly subscriptions = new Map<string, { source: SharedSource; requests: string[]; ticket: number }>();
  private readonly fluxWatches = new Map<string, AbortController>();
  private readonly closing = new Set<Promise<unknown>>();
  private opened = 0;

  constructor(options: SourcesOptions) {
    this.options = options;
  }

  /** Deletes whatever an earlier process left in the cache folder. */
  async start(): Promise<void> {
    await rm(this.options.cacheDir, { recursive: true, force: true });
  }

  async stop(): Promise<void> {
    for (const stack of this.subscriptions.keys()) this.forget(refOf(stack));
    await Promise.all(this.closing);
    for (const watch of this.fluxWatches.values()) watch.abort();
  }

  /** Subscribes the Stack to a source, and returns the source's current state without waiting for a fetch. */
  follow(stack: Ref, wanted: SourceRequest): SourceState {
    const { spec, credential, requests } = wanted;
    const shared = { ...spec, git: spec.git && { ...spec.git, interval: undefined, secretRef: undefined } };
    // Stacks share a source only if they have the same namespace and the same credential. Otherwise a Stack could read
    // files that its own credential does not allow.
    const key = sha256(canonicalJson([stack.namespace, shared, credential]));
    const known = this.subscriptions.get(keyOf(stack));
    if (known?.source.key !== key) this.forget(stack);
    const source = this.sources.get(key) ?? this.open(key, stack.namespace, wanted);
    const intervalMs = spec.git ? durationMs(spec.git.interval) : spec.flux ? FLUX_INTERVAL_MS : DIRECTORY_INTERVAL_MS;
    const hasChanged =
      source.intervalsMs.get(keyOf(stack)) !== intervalMs ||
      requests.some((request) => !known?.requests.includes(request));
    source.intervalsMs.set(keyOf(stack), intervalMs);
    const ticket = known && !hasChanged ? known.ticket : source.poller.refresh();
    this.subscriptions.set(keyOf(stack), { source, requests, ticket });
    return source.poller.read(ticket);
  }

  /** Returns the current state of the source that the Stack follows, without asking for a fetch. */
  latestOf(stack: Ref): SourceState {
    const { source, ticket = 0 } = this.subscriptions.get(keyOf(stack)) ?? {};
    return source?.poller.read(ticket) ?? { state: 'fetching' };
  }

  /** Returns a new cache of a repository in which pull requests are merged. The caller must close it. */
  openMerges(spec: GitSpec, credential: () => Promise<Credential | undefined>): GitMerges {
    const dir = join(this.options.cacheDir, String(++this.opened));
    return new GitMerges(spec, { ...this.options, guard: this.guard, dir, credential });
  }

  get guard(): AddressGuard {
    return this.options.guard ?? { allowsLoopback: this.options.trustsHost };
  }

  forget(stack: Ref): void {
    const source = this.subscriptions.get(keyOf(stack))?.source;
    this.subscriptions.delete(keyOf(stack));
    source?.intervalsMs.delete(keyOf(stack));
    if (!source || source.intervalsMs.size > 0) return;
    this.sources.delete(source.key);
    const removed = source.poller.stop().then(() => rm(source.dir, { recursive: true, force: true }));
    // A failure is ignored, because `start` empties the cache folder the next time the process runs.
    const closed: Promise<unknown> = removed.catch(() => undefined).finally(() => this.closing.delete(closed));
    this.closing.add(closed);
  }

  /**
   * Starts an immediate fetch of every source whose repository has one of these URLs. Returns the number of sources.
   */
  refreshRepository(urls: string[]): number {
    const topics = urls.map(repositoryOf);
    return this.refresh((topic) => topics.includes(topic));
  }

  private refresh(matches: (topic: string) => boolean): number {
    const found = [...this.sources.values()].filter(({ topic }) => topic !== undefined && matches(topic));
    for (const { poller } of found) poller.refresh();
    return found.length;
  }

  private open(key: string, namespace: string, wanted: SourceRequest): SharedSource {
    const { git, flux } = wanted.spec;
    const dir = join(this.options.cacheDir, String(++this.opened));
    const intervalsMs = new Map<string, number>();
    const poller = new SourcePoller({
      fetcher: this.fetcherFor(wanted, namespace, dir),
      onFetched: this.options.onFetched,
      intervalMs: () => Math.min(...intervalsMs.values()),
      onChange: () => intervalsMs.forEach((_, stack) => this.options.onChange(refOf(stack))),
    });
    const topic = flux ? `${flux.kind} ${keyOf({ namespace, ...flux })}` : git && repositoryOf(git.url);
    const source = { key, topic, poller, dir, intervalsMs };
    this.sources.set(key, source);
    return source;
  }

  private fetcherFor(
    { spec: { git, flux, directory = '' }, credential }: SourceRequest,
    from: string,
    dir: string,
  ): Fetcher {
    const options = { ...this.options, guard: this.guard };
    if (git) return new GitFetcher(git, { ...options, dir, credential });
    if (flux && !options.trustsHost)
      return fluxFetcher(flux, { ...options, dir, from, onServed: (type) => this.watchFlux(type) });
    if (options.trustsHost && isAbsolute(directory)) return directoryFetcher(directory, options);
    const [message, hint] = flux
      ? ['spec.source.flux works only on a cluster.', 'On the local platform, use a git or directory source.']
      : options.trustsHost
        ? [
            'spec.source.directory must be absolute once it is stored.',
            `Give the manifest to \`terrapulse apply -f FILE -n ${from}\`, which makes the path absolute.`,
          ]
        : ['spec.source.directory works only with `terrapulse serve`.', 'On a cluster, use a git or inline source.'];
    throw new FailureError('InvalidSpec', { message, hint });
  }

  /**
   * Watches a kind of Flux source. The watch stops if the API server no longer knows the kind, so that a cluster
   * without Flux logs no watch errors.
   */
  private watchFlux(type: ResourceType): void {
    const key = `${type.apiVersion} ${type.kind}`;
    if (this.fluxWatches.has(key)) return;
    const watch = new AbortController();
    this.fluxWatches.set(key, watch);
    void this.options.store.watch(type, {
      metadataOnly: true,
      signal: watch.signal,
      onEvent: (event) => {
        const changed =
          event.type === 'snapshot' ? undefined : event.type === 'put' ? event.object.metadata : event.ref;
        this.refresh((topic) =>
          changed ? topic === `${type.kind} ${keyOf(changed)}` : topic.startsWith(`${type.kind} `),
        );
      },
      onError: (error) => {
        if (!isStoreError(error, 'UnknownKind')) this.options.onWatchError(error);
        else if (this.fluxWatches.delete(key)) watch.abort();
      },
    });
  }
}

/** Returns a key for a repository that is the same for its HTTPS and SSH addresses. */
export function repositoryOf(url: string): string | undefined {
  const address = parseAddress(url);
  return address && `${address.hostname}/${address.path.toLowerCase()}`;
}
