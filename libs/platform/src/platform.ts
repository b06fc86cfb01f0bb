import type { Resource } from '@terrapulse/api';
import type { Launcher } from './launcher';
import type { Store } from './store';

/** Something that happened to an object, for people to read. */
export interface Notice {
  object: Resource;
  severity: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

/** All that differs between Kubernetes and one machine. Blobs, logs and state are built on the Store. */
export interface Platform {
  store: Store;
  launcher: Launcher;
  /** Where the control plane keeps its own objects, such as its CA. */
  systemNamespace: string;
  /** Whether Stacks may use this machine's files and git settings: true only where their authors own the machine. */
  trustsHost: boolean;
  /** Records a notice where the platform's own tools show it. */
  publish?(notice: Notice): Promise<void>;
}
