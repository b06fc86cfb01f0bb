import { keyOf, type Ref, type ResourceType } from '@terrapulse/api';

/**
 * Says that what pages have read under these topics is out of date. Each response names the topics that it was read
 * under, and a page asks again when one of them changes.
 */
export interface Change {
  topics: [string, ...string[]];
  /** Only people who may read this object are told. Unset if the topics name no object. */
  about?: Ref & { type: ResourceType };
}

export const topicOf = (type: ResourceType, ref: Ref): string => `${type.plural}/${keyOf(ref)}`;
export const runsTopicOf = (stack: Ref): string => `runs-of/${keyOf(stack)}`;

/** Passes each change on to every open stream. */
export class ChangeFeed {
  private readonly listeners = new Set<(change: Change) => void>();

  publish(change: Change): void {
    for (const listener of this.listeners) listener(change);
  }

  /** Calls `listener` for each change, until `signal` aborts. */
  subscribe(listener: (change: Change) => void, signal: AbortSignal): void {
    if (signal.aborted) return;
    this.listeners.add(listener);
    signal.addEventListener('abort', () => this.listeners.delete(listener), { once: true });
  }
}
