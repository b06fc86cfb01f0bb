// What the server sends and the page shows. Only types, so the page's bundle takes nothing from here.
import type {
  Changes,
  Failure,
  Ref,
  RunnerPoolStatus,
  RunPhase,
  RunSpec,
  RunStatus,
  Stage,
  Trigger,
} from '@terrapulse/api';

export interface Problem {
  /** `unauthorized`: the token is wrong. `unavailable`: the store cannot be reached. */
  kind: 'unauthorized' | 'forbidden' | 'missing' | 'unavailable' | 'refused' | 'failed';
  message: string;
}

export interface Session {
  /** A cluster's context, or a data directory. */
  target: string;
  user: string;
}

export type StackState = 'failed' | 'approval' | 'drifted' | 'working' | 'waiting' | 'suspended' | 'ready';

export interface StackRow extends Ref {
  state: StackState;
  reason: string;
  message: string;
  /** When it last became Ready, or stopped being so. */
  since: string;
  /** Their keys. */
  dependsOn: string[];
}

/** The Stacks that have changed since a cursor. */
export interface StackChanges {
  cursor: string;
  /** The cursor was of no use, so `put` is all of them. */
  whole: boolean;
  put: StackRow[];
  gone: string[];
  /** Unset: all. */
  namespace?: string;
  /** Why this may be out of date. */
  trouble?: Problem;
}

export interface RunRow extends Ref {
  phase: RunPhase;
  stage: Stage;
  trigger?: Trigger;
  message: string;
  startedAt: string;
  finishedAt?: string;
  changes?: Changes;
}

export interface StackView {
  row: StackRow;
  failure?: Failure;
  source: string;
  path?: string;
  revision?: string;
  appliedRevision?: string;
  engine?: string;
  approval: string;
  drift: { action: string; interval: string; checkedAt?: string; found?: string };
  pendingRun?: string;
  /** Changes when the outputs may have. */
  outputsStamp: string;
  /** Newest first. */
  runs: RunRow[];
  mayRun: boolean;
}

/** A sensitive one has no `json`. */
export interface OutputRow {
  name: string;
  json?: string;
}

export interface Heartbeat {
  connected: boolean;
  silentMs: number;
  memoryBytes?: number;
}

/** Without what only the control plane reads, and what its failure already says. */
export type ShownStatus = Omit<
  RunStatus,
  'stage' | 'conditions' | 'moduleVersion' | 'target' | 'epoch' | 'job' | 'backend' | 'state' | 'inDoubt'
>;

export interface RunView extends Ref {
  uid: string;
  spec: RunSpec;
  /** Unset until a control plane has seen it. */
  status?: ShownStatus;
  waitsForPerson: boolean;
  /** Unset if it has no runner now, or the control plane cannot be asked. */
  heartbeat?: Heartbeat;
  /** The control plane reports a runner that is silent for this long. */
  heartbeatTimeout: string;
  mayChange: boolean;
  mayRun: boolean;
}

export type PlanAction =
  'delete' | 'replace' | 'forget' | 'update' | 'create' | 'import' | 'move' | 'read' | 'drift' | 'other';

export interface PlanSection {
  action: PlanAction;
  /** A resource's address, or what else the section is. */
  title: string;
  lines: string[];
}

export interface PlanView {
  id: string;
  /** Destructive ones first. */
  sections: PlanSection[];
}

export interface RunnerRow extends Ref {
  run?: RunRow;
  heartbeat?: Heartbeat;
}

export interface PoolRow extends Ref, Pick<RunnerPoolStatus, 'idle' | 'busy' | 'starting' | 'queued' | 'failure'> {
  minIdle: number;
  maxRunners: number;
}

export interface RunnersView {
  pools: PoolRow[];
  runners: RunnerRow[];
  hasHeartbeats: boolean;
  /** The oldest of them. */
  queue: RunRow[];
  queued: number;
  trouble?: Problem;
}
