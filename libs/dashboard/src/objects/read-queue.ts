import { KeyedSemaphore } from '@terrapulse/controller';
import { ProblemError } from '../problem';

export const MAX_READS = 6;
export const MAX_READS_PER_NAMESPACE = 3;
export const MAX_PENDING_PER_NAMESPACE = 200;

/**
 * Limits how many logs, plans and archives are read at once, because each read can hold megabytes. A namespace gets
 * only some of the places, so that one team's reads cannot stop another's.
 */
export class ReadQueue {
  private readonly all = new KeyedSemaphore(MAX_READS);
  private readonly byNamespace = new KeyedSemaphore(MAX_READS_PER_NAMESPACE);
  private readonly pending = new Map<string, number>();

  /** Calls `read` when its turn comes. Throws at once if too many of the namespace's reads are waiting. */
  async run<T>(namespace: string, read: () => Promise<T>): Promise<T> {
    const before = this.pending.get(namespace) ?? 0;
    if (before >= MAX_PENDING_PER_NAMESPACE)
      throw new ProblemError('unavailable', `Too many reads are waiting in namespace ${namespace}. Try again shortly.`);
    this.pending.set(namespace, before + 1);
    try {
      return await this.byNamespace.run(namespace, undefined, () => this.all.run('', undefined, read));
    } finally {
      const left = (this.pending.get(namespace) ?? 1) - 1;
      if (left > 0) this.pending.set(namespace, left);
      else this.pending.delete(namespace);
    }
  }
}
