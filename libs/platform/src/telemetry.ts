import type { Notifier, Policy, Run, RunnerPool, Stack, StackSet } from '@terrapulse/api';
import type { Stage } from '@terrapulse/failures';

/** The subset of pino's logger that Terrapulse uses. */
export interface Logger {
  debug(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

export const HANDSHAKE_RESULTS = [
  'welcomed',
  'redirected',
  'auth_rejected',
  'auth_unavailable',
  'not_expected',
  'protocol_mismatch',
  'timeout',
  'tls_failed',
] as const;
export type HandshakeResult = (typeof HANDSHAKE_RESULTS)[number];

export const STOP_REASONS = [
  'finished',
  'awaiting_approval',
  'failed',
  'superseded',
  'replaced',
  'orphaned',
  'idle',
  'outdated',
] as const;
export type StopReason = (typeof STOP_REASONS)[number];

export const CONTROLLERS = [
  'stack',
  'run',
  'pool',
  'guard',
  'terraform',
  'retention',
  'record',
  'snapshot',
  'source',
  'stack-set',
  'policy',
  'notifier',
  'subscription',
  'pull-request',
  'report',
  'preview-sweep',
] as const;
export type ControllerName = (typeof CONTROLLERS)[number];

export const NOTIFICATION_RESULTS = ['delivered', 'failed', 'dropped'] as const;
export type NotificationResult = (typeof NOTIFICATION_RESULTS)[number];

export type WithStatus = Stack | Run | RunnerPool | StackSet | Policy | Notifier;

export type Observation =
  | { type: 'status'; before: WithStatus; after: WithStatus }
  | { type: 'reconcile'; controller: ControllerName; succeeded: boolean; durationMs: number }
  | { type: 'handshake'; result: HandshakeResult; durationMs: number }
  | { type: 'store-error'; operation: 'read' | 'write' | 'watch' }
  | { type: 'bucket-error' }
  | { type: 'forge-request'; isWrite: boolean; succeeded: boolean }
  | { type: 'notification'; format: Notifier['spec']['format']; result: NotificationResult }
  | { type: 'runner-started' }
  | { type: 'runner-taken'; warm: boolean }
  | { type: 'runner-stopped'; reason: StopReason }
  /** How long a stage of work took, for stages that no Run's status records, such as fetching a source. */
  | { type: 'stage'; stage: Stage; durationMs: number }
  | { type: 'queue-wait'; durationMs: number };

/** Receives observations from the controllers. `libs/server` turns them into metrics, Events and log lines. */
export type Telemetry = (observation: Observation) => void;
