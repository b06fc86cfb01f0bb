import type { Resource, ResourceType } from '@terrapulse/api';
import { Cache, type CacheOptions, type Change } from '@terrapulse/controller';
import { isStoreError } from '@terrapulse/platform';

/** How long a watch error is shown. A watch that is still failing reports a new error within this time. */
const SHOW_ERROR_MS = 8000;
/** After a watch could not be opened, every request gets the same error for this long, without a new attempt. */
const RETRY_MS = 5000;

export interface KindWatchOptions<T extends Resource> extends Omit<CacheOptions<T>, 'namespace' | 'onError'> {
  /** The namespaces to try, in order. An undefined entry means all. The first that is not forbidden is watched. */
  scopes: (string | undefined)[];
  signal: AbortSignal;
  /** `isInitial` is true for the objects that exist when the watch opens. */
  onChange: (change: Change<T>, isInitial: boolean) => void;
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
  /** Set once the watch is open. */
  opened: OpenWatch<T> | undefined;
  private readonly options: KindWatchOptions<T>;
  private opening: Promise<OpenWatch<T>> | undefined;
  private retryAt = Infinity;
  private lastError: { at: number; error: unknown } | undefined;

  constructor(options: KindWatchOptions<T>) {
    this.options = options;
  }

  /** A recent error of the open watch, which means that the cache may be out of date. */
  get failure(): { type: ResourceType; error: unknown } | undefined {
    const { at = 0, error } = this.lastError ?? {};
    return Date.now() - at < SHOW_ERROR_MS ? { type: this.options.type, error } : undefined;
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
    const { scopes, signal, onChange, ...options } = this.options;
    signal.throwIfAborted();
    const attempt = new AbortController();
    signal.addEventListener('abort', () => attempt.abort(), { signal: attempt.signal });
    let onError: (error: unknown) => void;
    const cache = new Cache({ ...options, namespace, onError: (error) => onError(error) });
    cache.onChange((change) => onChange(change, !this.opened));
    try {
      await new Promise((resolve, reject) => {
        onError = reject;
        cache.start(attempt.signal).then(resolve, reject);
      });
    } catch (error) {
      attempt.abort();
      if (others.length > 0 && isStoreError(error, 'Forbidden')) return this.openFirstOf(others);
      throw error;
    }
    onError = (error) => (this.lastError = { at: Date.now(), error });
    return (this.opened = { cache, namespace });
  }
}
