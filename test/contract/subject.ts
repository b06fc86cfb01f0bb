import type { Ref } from '@terrapulse/api';
import type { Launcher, Store } from '@terrapulse/platform';

/** A platform, fresh for one test. */
export interface Subject {
  store: Store;
  namespace: string;
  otherNamespace: string;
  /** Each is as a newly started control plane would have it. Nothing listens at the gateway's port. */
  newLauncher(): Launcher;
  tokenOf(runner: Ref): Promise<string>;
}
