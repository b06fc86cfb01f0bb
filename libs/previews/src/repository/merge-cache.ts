import { canonicalJson, type GitSpec } from '@terrapulse/api';
import { sourceCredentialOf, type GitMerges, type Inputs, type Merge, type MergeRequest } from '@terrapulse/inputs';
import { isFullCommit } from '../full-commit';
import type { Connection } from './connection';
import type { Subscription } from './subscription';

/** The clones are deleted after this long without use, which also gets rid of the commits of closed pull requests. */
const IDLE_MS = 30 * 60_000;
/** How many merges' file lists stay in memory. Any other merge is made again from the clone when it is needed. */
const MAX_MERGES = 8;
const MAX_ANSWERS = 1000;

/** Merges a repository's pull requests. Stacks that fetch the repository in the same way share a clone and its merges. */
export class MergeCache {
  private readonly inputs: Inputs;
  private readonly signal: AbortSignal;
  private readonly clones = new Map<string, GitMerges>();
  private readonly merges = new Map<string, Merge>();
  private readonly answers = new Map<string, boolean>();
  private connection: Connection | undefined;
  private idleTimer: NodeJS.Timeout | undefined;

  constructor(inputs: Inputs, signal: AbortSignal) {
    this.inputs = inputs;
    this.signal = signal;
  }

  async merge(subscription: Subscription, connection: Connection, request: MergeRequest): Promise<Merge> {
    const clone = this.cloneFor(subscription, connection);
    const keyAt = (base: string | undefined): string => canonicalJson([cloneKeyOf(subscription), { ...request, base }]);
    const known = this.merges.get(keyAt(request.base));
    const merge = known?.isReadable() ? known : await clone.merge(request, this.signal);
    remember(this.merges, keyAt(merge.base), merge, MAX_MERGES);
    return merge;
  }

  /** Whether a Stack's revision, such as `main@sha1:…`, has the commit `ancestor` in its history. */
  async contains(
    subscription: Subscription,
    connection: Connection,
    { branch, revision, ancestor }: Record<'branch' | 'revision' | 'ancestor', string>,
  ): Promise<boolean> {
    const commit = /:([^:]+)$/.exec(revision)?.[1] ?? '';
    if (!isFullCommit(commit)) return false;
    if (commit === ancestor) return true;
    const key = `${commit} ${ancestor}`;
    const answer =
      this.answers.get(key) ??
      (await this.cloneFor(subscription, connection).contains({ branch, commit, ancestor }, this.signal));
    remember(this.answers, key, answer, MAX_ANSWERS);
    return answer;
  }

  async clear(): Promise<void> {
    const clones = [...this.clones.values()];
    clearTimeout(this.idleTimer);
    this.clones.clear();
    this.merges.clear();
    // A failure is ignored, because the control plane empties its cache folder each time that it starts.
    await Promise.allSettled(clones.map((clone) => clone.close()));
  }

  private cloneFor(subscription: Subscription, connection: Connection): GitMerges {
    const { git, usesForgeCredential, settings } = subscription;
    this.connection = connection;
    clearTimeout(this.idleTimer);
    this.idleTimer = setTimeout(() => void this.clear(), IDLE_MS).unref();
    const key = cloneKeyOf(subscription);
    const clone =
      this.clones.get(key) ??
      (usesForgeCredential
        ? this.inputs.sources.openMerges({ ...git, url: connection.cloneUrl }, async () =>
            this.connection?.forge.gitCredential(),
          )
        : this.inputs.sources.openMerges(git, () => sourceCredentialOf(git, this.inputs.readerIn(settings.namespace))));
    this.clones.set(key, clone);
    return clone;
  }
}

/** Stacks with the same key get the same files from the same commit, with the same credential. */
export function cloneKeyOf({ git, usesForgeCredential }: Subscription): string {
  const shared: Partial<GitSpec> = { ...git, branch: undefined, interval: undefined };
  return canonicalJson([shared, usesForgeCredential]);
}

/** Sets an entry of a map that drops its least recently used entry when it is full. */
function remember<T>(map: Map<string, T>, key: string, value: T, maxSize: number): void {
  map.delete(key);
  map.set(key, value);
  const [oldest] = map.keys();
  if (map.size > maxSize && oldest !== undefined) map.delete(oldest);
}
