import type { Ref, Resource, ResourceType } from '@terrapulse/api';
import type { Lease } from './core-types';
import type { Launcher } from './launcher';
import type { Store } from './store';

/** Something that happened to an object, for people to read. */
export interface Notice {
  object: Resource;
  severity: 'Normal' | 'Warning';
  reason: string;
  message: string;
  /** It tells of a step or a wait, and not of an outcome. */
  inProgress?: boolean;
}

/** What is being deleted around the objects. Each is read afresh, and throws if it cannot tell. */
export interface Teardown {
  ofNamespace(namespace: string): Promise<boolean>;
  /** Deleting a CRD looks like a user deleting each of its objects. */
  ofKinds(): Promise<boolean>;
  /** The same for a kind that is not ours. */
  ofKind(type: ResourceType): Promise<boolean>;
}

/** Why an object in `namespace` may have been deleted without anyone asking for that. */
export async function whyTornDown(teardown: Teardown, namespace: string): Promise<string | undefined> {
  if (await teardown.ofKinds()) return "Terrapulse's CRDs are being deleted";
  return (await teardown.ofNamespace(namespace)) ? `namespace ${namespace} is being deleted` : undefined;
}

/** For working beside other controllers. */
export interface Neighbours {
  /** In every namespace, served or not. */
  leasesNamed(name: string): Promise<Lease[]>;
  /** Leaves an object's spec to whoever now applies it. Fields that only we had set go, but for `kept`. */
  yieldSpec(type: ResourceType, ref: Ref, kept: string[]): Promise<void>;
}

/** One of several control planes works at a time. */
export interface Election {
  /**
   * Calls `lead` each time that this control plane wins, until `signal` aborts. The term's own signal aborts when
   * it is over, and the next leader is let in once `lead` has returned.
   */
  run(lead: (term: AbortSignal) => Promise<void>, signal: AbortSignal): Promise<void>;
  /** The `ip:port` of the leader's gateway, if there is a leader. */
  leaderAddress(): string | undefined;
}

/** All that differs between Kubernetes and one machine. Blobs, logs and state are built on the Store. */
export interface Platform {
  store: Store;
  /** Each term of leadership starts from nothing. */
  newLauncher(): Launcher;
  /** Where the control plane keeps its own objects, such as its CA. */
  systemNamespace: string;
  /** The namespaces whose Stacks it runs. Unset: all. */
  namespaces?: string[];
  /** Whether Stacks may use this machine's files and git settings: true only where their authors own the machine. */
  trustsHost: boolean;
  /** Unset where neither a namespace nor a kind can be deleted. */
  teardown?: Teardown;
  /** Unset where there is only ever one control plane. */
  election?: Election;
  /** Calls `onChange` with true while an uninstall waits for applies to end, until `signal` aborts. */
  watchUninstall?(onChange: (waiting: boolean) => void, signal: AbortSignal): Promise<void>;
  /** Unset where no other controller can run. */
  neighbours?: Neighbours;
  /** Records a notice where the platform's own tools show it. */
  publish?(notice: Notice): Promise<void>;
}

/** A control plane as something that can be uninstalled. */
export interface Installed {
  store: Store;
  teardown: Teardown;
  systemNamespace: string;
  /** Whether the store knows that kind at all. */
  serves(type: ResourceType): Promise<boolean>;
  /** Asks it to begin no apply for the next few seconds. */
  holdApplies(): Promise<void>;
  resumeApplies(): Promise<void>;
  isRunning(): Promise<boolean>;
  /** Tells it to stop, and returns the way to start it again. */
  stop(): Promise<() => Promise<void>>;
  stopRunner(runner: Ref): Promise<void>;
  stopPoolRunners(): Promise<void>;
}
