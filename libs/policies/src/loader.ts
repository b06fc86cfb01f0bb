import { keyOf, type Policy, type Ref } from '@terrapulse/api';
import { loadPolicy, type LoadedPolicy, type LoadOptions } from './load';

interface Entry {
  /** The Policy's uid and generation. */
  version: string;
  loaded?: LoadedPolicy;
  loading?: Promise<LoadedPolicy>;
}

/**
 * Shares one loaded copy of each Policy among all the Runs that it covers. A ConfigMap is not watched, so it is read again
 * at every call, but calls at the same time share one read.
 */
export class PolicyLoader {
  private readonly options: LoadOptions;
  private readonly entries = new Map<string, Entry>();

  constructor(options: LoadOptions) {
    this.options = options;
  }

  /** Throws as `loadPolicy` does. */
  async load(policy: Policy): Promise<LoadedPolicy> {
    const { metadata, spec } = policy;
    const version = `${metadata.uid} ${metadata.generation ?? 0}`;
    const known = this.entries.get(keyOf(metadata));
    const entry = known?.version === version ? known : { version };
    this.entries.set(keyOf(metadata), entry);
    if (entry.loaded && !spec.rego?.configMapRef) return entry.loaded;
    entry.loading ??= loadPolicy(policy, this.options).finally(() => (entry.loading = undefined));
    const loaded = await entry.loading;
    if (!entry.loaded || entry.loaded.rulesHash !== loaded.rulesHash) entry.loaded = loaded;
    return entry.loaded;
  }

  forget(policy: Ref): void {
    this.entries.delete(keyOf(policy));
  }
}
