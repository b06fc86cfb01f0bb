import { rm } from 'node:fs/promises';
import { isAbsolute, join, posix } from 'node:path';
import {
  canonicalJson,
  FailureError,
  failure,
  keyOf,
  nameSome,
  refOf,
  sha256,
  stateTargetOf,
  suggest,
  type Failure,
  type Ref,
  type SourceSpec,
  type StackSpec,
  type StateTarget,
} from '@terrapulse/api';
import type { Snapshot, Store } from '@terrapulse/platform';
import { resolveBackend, type ResolvedBackend } from './backend-config';
import { directoryFetcher, type DirectoryOptions } from './directory-source';
import { gitFetcher } from './git-source';
import { inlineVersion } from './inline-source';
import { Packer } from './packer';
import { References } from './references';
import type { Fetcher, SourceVersion } from './source';
import { SourcePoller, type SourceState } from './source-poller';

export interface InputsOptions extends DirectoryOptions {
  store: Store;
  cacheDir: string;
  trustsHost: boolean;
  /** Called for each Stack whose source or inputs have news. */
  onChange: (stack: Ref) => void;
  onWatchError: (error: unknown) => void;
}

export interface ResolvedInputs {
  state: 'resolved';
  revision: string;
  /** Equal fingerprints plan the same thing. */
  fingerprint: string;
  target: StateTarget;
  snapshot(): Promise<Snapshot>;
}

export type Resolution = { state: 'fetching' } | { state: 'failed'; failure: Failure } | ResolvedInputs;

interface SharedSource {
  key: string;
  poller: SourcePoller;
  gitDir: string;
  stacks: Set<string>;
}

interface Subscription {
  source: SharedSource;
  request: string | undefined;
  ticket: number;
}

/** Turns each Stack's source and variables into one fingerprinted snapshot. */
export class Inputs {
  private readonly options: InputsOptions;
  private readonly sources = new Map<string, SharedSource>();
  private readonly subscriptions = new Map<string, Subscription>();
  private readonly closing = new Set<Promise<unknown>>();
  private readonly packer: Packer;
  private readonly references: References;
  private opened = 0;

  constructor(options: InputsOptions) {
    this.options = options;
    this.packer = new Packer(options.limits.packedSourceBytes);
    this.references = new References(options);
  }

  /** Answers from what is known, and follows the source from now on. A new `request` makes it look again first. */
  async resolve(stack: Ref, spec: StackSpec, request: string | undefined): Promise<Resolution> {
    try {
      const source = this.sourceOf(stack, spec.source, request);
      const backend = await resolveBackend(spec.backend, this.references.readerFor(stack));
      return source.state === 'fetched' ? resolveAt(source.version, { stack, spec, backend }, this.packer) : source;
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      if (error.failure.reason !== 'InputMissing') this.forget(stack);
      return { state: 'failed', failure: error.failure };
    }
  }

  forget(stack: Ref): void {
    this.references.forget(stack);
    this.unsubscribe(stack);
  }

  private unsubscribe(stack: Ref): void {
    const source = this.subscriptions.get(keyOf(stack))?.source;
    this.subscriptions.delete(keyOf(stack));
    source?.stacks.delete(keyOf(stack));
    if (!source || source.stacks.size > 0) return;
    this.sources.delete(source.key);
    const removed = source.poller.stop().then(() => rm(source.gitDir, { recursive: true, force: true }));
    // What cannot be removed now goes at the next start.
    const closed: Promise<unknown> = removed.catch(() => undefined).finally(() => this.closing.delete(closed));
    this.closing.add(closed);
  }

  /** Clears what an earlier process left in the cache. */
  async start(): Promise<void> {
    await rm(this.options.cacheDir, { recursive: true, force: true });
  }

  async stop(): Promise<void> {
    for (const stack of this.subscriptions.keys()) this.forget(refOf(stack));
    await Promise.all([...this.closing, this.references.stop()]);
  }

  private sourceOf(stack: Ref, spec: SourceSpec, request: string | undefined): SourceState {
    if (spec.inline) {
      this.unsubscribe(stack);
      return { state: 'fetched', version: inlineVersion(spec.inline) };
    }
    // Stacks share a source only within a namespace, so that none can read what another tenant fetched.
    const key = canonicalJson([stack.namespace, spec]);
    let subscription = this.subscriptions.get(keyOf(stack));
    if (subscription?.source.key !== key) this.unsubscribe(stack);
    if (subscription?.source.key !== key || subscription.request !== request) {
      const source = this.sources.get(key) ?? this.open(key, spec);
      source.stacks.add(keyOf(stack));
      subscription = { source, request, ticket: source.poller.refresh() };
      this.subscriptions.set(keyOf(stack), subscription);
    }
    return subscription.source.poller.read(subscription.ticket);
  }

  private open(key: string, spec: SourceSpec): SharedSource {
    const gitDir = join(this.options.cacheDir, String(++this.opened));
    const stacks = new Set<string>();
    const poller = new SourcePoller(this.fetcherFor(spec, gitDir), () => {
      for (const stack of stacks) this.options.onChange(refOf(stack));
    });
    const source = { key, poller, gitDir, stacks };
    this.sources.set(key, source);
    return source;
  }

  private fetcherFor({ git, directory = '' }: SourceSpec, gitDir: string): Fetcher {
    const { trustsHost, limits } = this.options;
    if (git) return gitFetcher(git, { url: git.url, gitDir, trustsHost }, limits);
    if (trustsHost && isAbsolute(directory)) return directoryFetcher(directory, this.options);
    throw new FailureError('InvalidSpec', {
      message: `spec.source.directory ${trustsHost ? 'must be absolute once it is stored' : 'works only with `terrapulse serve`'}.`,
      hint: trustsHost ? 'Give the manifest to `terrapulse apply`.' : 'On a cluster, use a git or inline source.',
    });
  }
}

interface Given {
  stack: Ref;
  spec: StackSpec;
  backend: ResolvedBackend;
}

function resolveAt(version: SourceVersion, { stack, spec, backend }: Given, packer: Packer): Resolution {
  const refusal = packer.refusalOf(version);
  if (refusal) return { state: 'failed', failure: refusal };
  const path = posix.normalize(spec.path ?? '.').replace(/\/$/, '');
  // Planning an empty folder would offer to destroy everything.
  if (!version.modules.includes(path)) return { state: 'failed', failure: pathNotFound(path, version) };
  const engine = spec.engine?.name;
  const vars = spec.vars ?? {};
  const snapshot = async (): Promise<Snapshot> => {
    return { path, engine, variables: JSON.stringify(vars, null, 2), ...backend, source: await packer.pack(version) };
  };
  const target = stateTargetOf(stack.name, spec);
  // A Run keeps its snapshot for a destroy, so a Stack that turns to Destroy needs one.
  const checks = { required: spec.backend.requireExistingState, keeps: spec.deletionPolicy === 'Destroy' };
  const planned = { source: version.digest, path, engine, vars, backend: backend.backend, target, ...checks };
  return {
    state: 'resolved',
    revision: version.revision,
    fingerprint: sha256(canonicalJson(planned)),
    target,
    snapshot,
  };
}

function pathNotFound(path: string, { revision, modules }: SourceVersion): Failure {
  const meant = modules.length === 1 ? modules[0] : suggest(path, modules);
  return failure('PathNotFound', {
    message: `The source at ${revision} has no .tf files in ${path === '.' ? 'its root' : `"${path}"`}.`,
    hint: meant === undefined ? undefined : `Did you mean \`path: ${meant}\`?`,
    evidence: [modules.length > 0 ? `Folders with .tf files: ${nameSome(modules)}` : 'No folder has .tf files.'],
  });
}
