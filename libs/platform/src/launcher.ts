import { reusesRunners, type Ref, type RunnerChoice, type RunnerPoolSpec } from '@terrapulse/api';
import { parseFailure, type Failure } from '@terrapulse/failures';

/**
 * The Run or RunnerPool that a runner was started for. A runner that was started for a pool stays owned by the pool,
 * even while a Run uses it. That use is recorded only in the Run's status.
 */
export interface Owner extends Ref {
  kind: 'Run' | 'RunnerPool';
}

export interface RunnerRequest extends Ref {
  owner: { kind: 'Run'; name: string; stack: string } | { kind: 'RunnerPool'; name: string };
  /**
   * A hash of the settings that the runner is created from. `runnersOf` returns the hash, so that the caller can find
   * runners whose settings are out of date.
   */
  templateHash: string;
  /** The Stack's `spec.runner` or `spec.planAs`, which overrides the pool's settings. */
  spec: RunnerChoice;
  pool?: RunnerPoolSpec;
  handshakeTimeoutMs: number;
}

export interface ListedRunner extends Ref {
  templateHash: string | undefined;
}

export function isReusable({ owner, pool }: RunnerRequest): boolean {
  return owner.kind === 'RunnerPool' && reusesRunners(pool);
}

/** Identifies one runner. The uid distinguishes it from earlier runners with the same name. */
export interface RunnerIdentity extends Ref {
  uid: string;
}

export type RunnerState =
  /**
   * The runner is starting or running. `problem` says why the runner is delayed, if the platform or the agent has found
   * a cause.
   */
  | { phase: 'scheduling' | 'starting' | 'running'; problem?: Failure }
  /** The runner has been told to stop. The agent may still be saving its work. */
  | { phase: 'stopping'; cause: Failure }
  /** The agent and the engine have ended. The agent is being restarted, only to upload the results left on its disk. */
  | { phase: 'restarting'; cause: Failure }
  /** The platform saw the runner exit, so its engine is no longer running. */
  | { phase: 'exited'; cause: Failure }
  /** The platform no longer knows the runner, but never saw it exit. The engine may still be running. */
  | { phase: 'vanished'; cause: Failure };

export interface Runner extends RunnerIdentity {
  state: RunnerState;
}

export type Identification = { runner: RunnerIdentity } | { rejected: string };

export interface GatewayEndpoint {
  port: number;
  caPem: string;
}

/**
 * An agent that dies during an apply is restarted, so that it can upload the results left on its disk. After this many
 * restarts, Terrapulse stops waiting for those results.
 */
export const MAX_AGENT_RESTARTS = 3;

/**
 * The interface that starts, inspects and stops runners: pods on Kubernetes, and processes on the local platform.
 *
 * Runners outlive the control plane, and a new Launcher finds the runners that an earlier Launcher started. Call
 * `watch` and `advertise` before the other methods. test/contract/launcher.ts tests both implementations.
 */
export interface Launcher {
  /**
   * Starts watching runners until `signal` aborts, and resolves once the existing runners are known.
   *
   * `onChange` is called for each existing runner, and again whenever a runner may have changed. It can be called when
   * nothing has changed, so use `inspect` to read the state.
   */
  watch(onChange: (owner: Owner, runner: Ref) => void, signal: AbortSignal): Promise<void>;
  /** Sets the gateway's port and CA, which runners need in order to connect. Call it before the first `start`. */
  advertise(endpoint: GatewayEndpoint): Promise<void>;
  /**
   * Creates a runner and returns its identity, without waiting for the agent to run.
   *
   * - If a runner with this name exists, its identity is returned and nothing is started, so a retry is safe.
   * - If the platform refuses the runner, this throws a FailureError. Example: `PodRejected` for a full quota.
   * - After any other error the runner may or may not exist. Call again with the same name.
   */
  start(request: RunnerRequest): Promise<RunnerIdentity>;
  /**
   * Returns a runner's current state, or undefined if the platform knows no runner with this name.
   *
   * A runner that has exited is still returned, until `stop` is called for it. The same goes for a runner that someone
   * else deleted while this Launcher was watching.
   *
   * Set `ending` if the agent has reported that it was told to stop. The Launcher then makes extra requests to find the
   * cause, such as an eviction.
   */
  inspect(ref: Ref, options?: { ending?: boolean }): Promise<Runner | undefined>;
  /**
   * Returns the owner's runners, in any phase, except those passed to `stop`. The answer comes from memory, so a runner
   * that has only just been started may be missing.
   */
  runnersOf(owner: Owner): ListedRunner[];
  /**
   * Whether a pool's runners can write to a cache that other runners use. Unset on a platform that cannot keep a runner
   * from writing to a cache.
   */
  sharesCache?(pool: RunnerPoolSpec): boolean;
  /** Protects a runner from eviction by a node drain. Safe to repeat. Unset on a platform without drains. */
  shield?(runner: RunnerIdentity): Promise<void>;
  /** Undoes `shield`. Does nothing if the runner is not shielded. */
  unshield?(runner: Ref): Promise<void>;
  /**
   * Stops a runner and removes its record. Does nothing if the runner does not exist.
   *
   * The agent gets a short grace period before it is killed. On Kubernetes, `mayBeApplying` gives the agent the pod's
   * full grace period, so that an engine can save its state. The pod may still be terminating when this resolves.
   */
  stop(ref: Ref, options?: { mayBeApplying?: boolean }): Promise<void>;
  /**
   * Checks the token that an agent presented.
   *
   * - Returns `{ runner }` if the token belongs to a runner. The caller must still check that the runner's uid is the
   *   expected one.
   * - Returns `{ rejected }`, with the reason, if the token is not valid.
   * - Throws if the token could not be checked, as when the API server is down. The token may be valid, so let the
   *   agent try again.
   */
  identify(token: string): Promise<Identification>;
}

/**
 * Parses the line of JSON in which an agent reports why it cannot connect. The kubelet may add text around the JSON,
 * and that text is ignored. Returns undefined if `text` has no such line.
 */
export function parseConnectFailure(text: string): Failure | undefined {
  try {
    return parseFailure(JSON.parse(text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1)));
  } catch {
    return undefined;
  }
}
