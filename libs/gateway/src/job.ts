import type { Changes, EngineStatus, Failure, ResourceItem, Stage } from '@terrapulse/api';

export type SlotName = 'source' | 'variables' | 'state' | 'plan' | 'readablePlan' | 'outputs' | 'rescuedState';

export interface UploadSlot {
  /** Throws a FailureError to refuse for good. After any other error the agent tries again. */
  store(content: Buffer): Promise<void>;
  maxBytes?: number;
}

/** Work for one runner, with all that the runner may read and write for it, and nothing else. */
export interface Job {
  id: string;
  kind: 'Plan' | 'Apply';
  workDir: string;
  path: string;
  engine: Partial<EngineStatus>;
  logOffset: number;
  planJobId?: string;
  /** Each resolves to undefined if there is nothing, and throws if it cannot tell. */
  downloads: Partial<Record<SlotName, () => Promise<Buffer | undefined>>>;
  uploads: Partial<Record<SlotName, UploadSlot>>;
  /** Resolves to the stored size of the log. */
  appendLog(offset: number, bytes: Buffer): Promise<number>;
}

export type JobOutcome =
  | { type: 'planned'; hasChanges: boolean; changes: Changes }
  | { type: 'applied' }
  | { type: 'failed'; failure: Failure; interrupted: boolean; stateInDoubt: boolean };

export interface ReportedResource extends Pick<ResourceItem, 'address' | 'action' | 'state'> {
  startedAfterMs: number;
  durationMs: number;
}

/** What an agent last said of its job. Times count from when it was assigned. */
export interface JobReport {
  stages: { stage: Stage; startedAfterMs: number }[];
  engine?: EngineStatus;
  backend?: string;
  resources?: { total: number; applied: number; failed: number; items: ReportedResource[] };
  warnings: string[];
  outcome?: JobOutcome;
}
