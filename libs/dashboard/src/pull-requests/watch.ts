import { PULL_REQUESTS, type PullRequest } from '@terrapulse/api';
import { Cache } from '@terrapulse/controller';
import type { Store } from '@terrapulse/platform';

export interface PullRequestWatchOptions {
  store: Store;
  namespace: string | undefined;
  signal: AbortSignal;
  /** Called for each error of the watch after its first list. */
  onError: (error: unknown) => void;
}

/**
 * Watches PullRequests from the first time that a page needs them. The watch is apart from the dashboard's others,
 * because a cluster whose CRDs or roles are from an earlier release refuses it, and the other pages must still work.
 */
export class PullRequestWatch {
  private readonly options: PullRequestWatchOptions;
  private opening: Promise<Cache<PullRequest>> | undefined;

  constructor(options: PullRequestWatchOptions) {
    this.options = options;
  }

  /** Throws if the PullRequests cannot be listed. The next call then tries again. */
  async all(): Promise<PullRequest[]> {
    this.opening ??= this.open().catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    });
    return (await this.opening).all();
  }

  private async open(): Promise<Cache<PullRequest>> {
    const { store, namespace, signal } = this.options;
    const attempt = new AbortController();
    const stop = (): void => attempt.abort();
    signal.addEventListener('abort', stop, { once: true });
    let onError: (error: unknown) => void;
    const cache = new Cache({ store, namespace, type: PULL_REQUESTS, onError: (error) => onError(error) });
    try {
      await new Promise((resolve, reject) => {
        onError = reject;
        cache.start(attempt.signal).then(resolve, reject);
      });
    } catch (error) {
      stop();
      signal.removeEventListener('abort', stop);
      throw error;
    }
    onError = this.options.onError;
    return cache;
  }
}
