import { keyOf, type Ref, type SourceSpec } from '@terrapulse/api';
import { readReference } from '@terrapulse/platform';
import { FailureError, type Failure } from '@terrapulse/failures';
import { withoutCredentials } from '@terrapulse/text';
import type { ReferenceQuery } from './hcl/messages';
import { ParseTimeout, type Parsed } from './hcl/parser';
import { ModuleFiles } from './module/files';
import { ReferenceReader } from './references/reader';
import { ReferenceTracker } from './references/tracker';
import { InputResolver, type ResolvedInputs, type ResolverOptions, type ResolverRequest } from './resolver';
import { sourceCredentialOf } from './settings/environment';
import { normalPath } from './source/paths';
import type { SourceFile } from './source/pieces';
import type { Fetching, SourceState } from './source/poller';
import { SourceSize } from './source/size';
import { versionOfFiles, type SourceVersion } from './source/version';
import { Sources, type SourcesOptions } from './sources';

export type InputsOptions = SourcesOptions & ResolverOptions;

export interface ResolveRequest extends Omit<ResolverRequest, 'preview'> {
  /**
   * One id for each pending request to fetch the source now, without waiting for the next poll. If an id was not in the
   * previous call to `resolve`, the source is fetched again before the inputs are resolved.
   */
  requests: string[];
}

type SourceFollower = Pick<ResolveRequest, 'stack' | 'requests'> & { spec: { source: SourceSpec } };

export type Resolution = Fetching | { state: 'failed'; failure: Failure; revision?: string } | ResolvedInputs;

/**
 * How long to wait before retrying after the HCL parser has timed out. The wait is longer than the parser's timeout, so
 * that retries of one slow file do not keep the parser from serving other Stacks.
 */
const PARSE_RETRY_MS = 30_000;

/**
 * Gathers each Stack's inputs, such as its source files and variables, into a snapshot. A snapshot is the frozen copy
 * from which a Run plans. This class also computes the fingerprint, a hash that changes when the inputs change.
 */
export class Inputs {
  readonly sources: Sources;
  private readonly options: InputsOptions;
  private readonly resolver: InputResolver;
  private readonly references: ReferenceTracker;
  private readonly retries = new Map<string, NodeJS.Timeout>();

  constructor(options: InputsOptions) {
    this.options = options;
    this.sources = new Sources(options);
    this.resolver = new InputResolver(options);
    this.references = new ReferenceTracker(options);
  }

  /**
   * Resolves a Stack's inputs from the latest fetched version of its source, and keeps polling that source from now on.
   * This method never waits for a fetch. If a fetch is needed, the result has the state `fetching`, and `onChange` is
   * called when the fetch ends.
   */
  async resolve(request: ResolveRequest): Promise<Resolution> {
    const { stack } = request;
    const reader = new ReferenceReader(stack.namespace, this.references.readerFor(stack));
    let revision: string | undefined;
    try {
      const source = await this.sourceOf(request, reader).catch((error: unknown) => {
        if (error instanceof FailureError) this.sources.forget(stack);
        throw error;
      });
      if (source.state !== 'fetched') return source;
      const refusal = this.resolver.refusalOf(source.version);
      if (refusal) return { state: 'failed', failure: refusal };
      revision = source.version.revision;
      return await this.resolver.resolve(source.version, request, reader);
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      if (error instanceof ParseTimeout) this.retryLater(stack);
      return { state: 'failed', failure: error.failure, revision };
    }
  }

  /**
   * Resolves a Stack's inputs for a preview, and changes nothing about how the Stack itself is followed. `merged` is
   * the source with the pull request merged. Without it, the source that the Stack last fetched is used.
   */
  async resolveForPreview(request: Required<ResolverRequest>, merged?: SourceVersion): Promise<Resolution> {
    const { stack, spec } = request;
    try {
      const version = merged ?? (await this.sourceInSpec(spec.source));
      const source: SourceState = version ? { state: 'fetched', version } : this.sources.latestOf(stack);
      if (source.state !== 'fetched') return source;
      return await this.resolver.resolve(source.version, request, this.readerIn(stack.namespace));
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      return { state: 'failed', failure: error.failure };
    }
  }

  /**
   * Like `resolve`, but returns only the source's latest version. `stack` may be any key that is not a Stack's. It is
   * passed to `onChange` and `forget` like one.
   */
  async follow(request: SourceFollower): Promise<SourceState> {
    const { stack } = request;
    try {
      return await this.sourceOf(request, new ReferenceReader(stack.namespace, this.references.readerFor(stack)));
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      this.sources.forget(stack);
      return { state: 'failed', failure: error.failure };
    }
  }

  /** Parses files of a source, and returns what each refers to. The results are in the order of `paths`. */
  referencesIn(version: SourceVersion, query: ReferenceQuery, paths: string[]): Promise<Parsed[]> {
    return new ModuleFiles(version, {}, [], this.resolver.hcl).find(query, paths);
  }

  /** Returns a reader of a namespace's Secrets and ConfigMaps that watches nothing. */
  readerIn(namespace: string): ReferenceReader {
    return new ReferenceReader(namespace, (kind, name) => readReference(this.options.store, kind, { namespace, name }));
  }

  forget(stack: Ref): void {
    this.references.forget(stack);
    this.sources.forget(stack);
  }

  async stop(): Promise<void> {
    for (const timer of this.retries.values()) clearTimeout(timer);
    await Promise.all([this.resolver.stop(), this.sources.stop(), this.references.stop()]);
  }

  /**
   * Calls `onChange` after a delay, to retry after a parser timeout. Without this timer, the Stack would not be retried
   * until one of its inputs changed.
   */
  private retryLater(stack: Ref): void {
    const key = keyOf(stack);
    const retry = (): void => {
      this.retries.delete(key);
      this.options.onChange(stack);
    };
    if (!this.retries.has(key)) this.retries.set(key, setTimeout(retry, PARSE_RETRY_MS).unref());
  }

  private async sourceOf({ stack, spec, requests }: SourceFollower, reader: ReferenceReader): Promise<SourceState> {
    const { source } = spec;
    const version = await this.sourceInSpec(source);
    if (!version) {
      const credential = source.git && (await sourceCredentialOf(source.git, reader));
      return this.sources.follow(stack, { spec: source, credential, requests });
    }
    this.sources.forget(stack);
    return { state: 'fetched', version };
  }

  /** Returns the version of a source that needs no fetch, or undefined for any other source. */
  private async sourceInSpec({ inline, module }: SourceSpec): Promise<SourceVersion | undefined> {
    if (!inline && !module) return undefined;
    const files = Object.entries(inline ?? {}).map(([name, text]): SourceFile => ({
      path: normalPath(name),
      kind: 'file',
      content: Buffer.from(text),
    }));
    const size = new SourceSize('spec.source.inline', this.options.limits);
    for (const { path, content } of files) size.addFile(path, content.length);
    const revision = module && withoutCredentials([module.source, module.version].filter(Boolean).join(' '));
    return versionOfFiles('spec.source.inline', files, revision);
  }
}
