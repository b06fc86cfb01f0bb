import type { Resource } from '@terrapulse/api';
import { Cache, type CacheOptions, type Change } from '@terrapulse/controller';
import { isStoreError } from '@terrapulse/platform';

/** How long a watch error is shown. A watch that is still failing reports a new error within this time. */
const SHOW_ERROR_MS = 8000;
/** After a watch could not be opened, every request gets the same error for this long, without a new attempt. */
const RETRY_MS = 5000;

export interface KindWatchOptions<T extends Resource> extends Pick<CacheOptions<T>, 'store' | 'type' | 'groupBy'> {
  /** The namespaces to try, in order. An undefined entry means all. The first that is not forbidden is watched. */
  scopes: (string | undefined)[];
  signal: AbortSignal;
  onChange: (change: Change<T>) => void;
  /** Called when `KindWatch.error` is set or cleared. */
  onHealthChange: () => void;
}

export interface OpenWatch<T extends Resource> {
  cache: Cache<T>;
  namespace: string | undefined;
}

/**
 * Watches one kind from the first time that it is needed. Each kind is watched by itself, because a cluster whose CRDs
 * or roles are from an earlier release refuses some kinds, and the pages of the others must still work.
 */
export class KindWatch<T extends Resource> {
  /** A recent error of the open watch, which means that the cache may be out of date. */
  error: unknown;
  private readonly options: KindWatchOptions<T>;
  private opening: Promise<OpenWatch<T>> | undefined;
  private retryAt = Infinity;
  private errorTimer: NodeJS.Timeout | undefined;

  constructor(options: KindWatchOptions<T>) {
    this.options = options;
  }

  /** Resolves once all existing objects are cached. Rejects if they cannot be listed. */
  open(): Promise<OpenWatch<T>> {
    if (this.opening && Date.now() < this.retryAt) return this.opening;
    this.retryAt = Infinity;
    this.opening = this.openFirstOf(this.options.scopes);
    this.opening.catch(() => (this.retryAt = Date.now() + RETRY_MS));
    return this.opening;
  }

  private async openFirstOf([namespace, ...others]: (string | undefined)[]): Promise<OpenWatch<T>> {
    const { store, type, groupBy, signal, onChange } = this.options;
    const attempt = new AbortController();
    let onError: (error: unknown) => void;
    const cache = new Cache({ store, type, groupBy, namespace, onError: (error) => onError(error) });
    cache.onChange(onChange);
    try {
      await new Promise((resolve, reject) => {
        onError = reject;
        cache.start(AbortSignal.any([signal, attempt.signal])).then(resolve, reject);
      });
    } catch (error) {
      attempt.abort();
      if (others.length > 0 && isStoreError(error, 'Forbidden')) return this.openFirstOf(others);
      throw error;
    }
    onError = (error) => this.setError(error);
    return { cache, namespace };
  }

  private setError(error: unknown): void {
    const isChange = (error === undefined) !== (this.error === undefined);
    this.error = error;
    clearTimeout(this.errorTimer);
    if (error !== undefined) this.errorTimer = setTimeout(() => this.setError(undefined), SHOW_ERROR_MS).unref();
    if (isChange) this.options.onHealthChange();
  }
}
