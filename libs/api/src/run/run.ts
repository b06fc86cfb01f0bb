import {
  API_VERSION,
  ENDED_LABEL,
  hasFinalizer,
  keyOf,
  RUN_FINALIZER,
  type Ref,
  type Resource,
  type ResourceType,
} from '../meta/resource';
import type { RunOptions, RunSpec } from './spec';
import { isFinal, type RunStatus, type StateFound } from './status';

export interface Run extends Resource {
  kind: 'Run';
  spec: RunSpec;
  status?: RunStatus;
}

export const RUNS: ResourceType<Run> = { apiVersion: API_VERSION, kind: 'Run', plural: 'runs' };

export function stackOf(run: Run): Ref {
  return { namespace: run.metadata.namespace, name: run.spec.stack };
}

/** Whether the Run plans a pull request. Such a Run works beside its Stack's current Run, and is never applied. */
export function isPreview({ spec, status }: Run): boolean {
  return spec.preview !== undefined || status?.trigger === 'Preview';
}

/**
 * Returns the key under which caches group a Run. That is its Stack's key, except for a preview, which is grouped with
 * the other previews of its pull request. So code that reads a Stack's Runs from a cache never sees a preview.
 */
export function groupOfRun(run: Run): string {
  return isPreview(run) ? groupOfPreviews(run.spec.preview ?? run.metadata) : keyOf(stackOf(run));
}

export function groupOfPreviews(pullRequest: Ref): string {
  return `${keyOf(pullRequest)}/previews`;
}

/** Whether the Run has ended, and its runner and lock have been released. */
export function isCleanedUp(run: Run): boolean {
  return isFinal(run.status?.phase) && !hasFinalizer(run, RUN_FINALIZER);
}

/**
 * Whether the control plane has marked this Run as ended and cleaned up, by setting `ENDED_LABEL` to the Run's uid. A
 * Run that was copied or restored from a backup keeps the label but gets a new uid, so it does not count as marked.
 */
export function isMarkedEnded({ metadata }: Pick<Run, 'metadata'>): boolean {
  return metadata.labels?.[ENDED_LABEL] === metadata.uid;
}

/** Whether this is a one-off Run (one that a user created) that still waits for its Stack to let it start. */
export function awaitsAdmission({ status }: Run): boolean {
  return status?.trigger === 'OneOff' && status.phase === 'Queued' && !status.target;
}

/**
 * Returns the oldest one-off Run that its Stack may start. A Run qualifies only once it has its finalizer, because the
 * Stack stores a copy of the inputs for the Run, and the finalizer ensures that this copy is deleted later.
 */
export function nextOneOff(runs: Run[]): Run | undefined {
  const waiting = runs.filter(
    (run) =>
      awaitsAdmission(run) && hasFinalizer(run, RUN_FINALIZER) && !run.spec.cancel && !run.metadata.deletionTimestamp,
  );
  return waiting.sort((a, b) => (a.status?.startedAt ?? '').localeCompare(b.status?.startedAt ?? ''))[0];
}

/** Whether a Run with these options makes an ordinary plan of all the Stack's resources. */
export function isFullPlan({ refreshOnly, destroy, targets, stateCommand }: RunOptions = {}): boolean {
  return !refreshOnly && !destroy && !targets?.length && !stateCommand;
}

/**
 * Whether the Run's plan covers all the Stack's resources, as in `isFullPlan`. It is also false for an incomplete
 * recovery, whose plan only imports some of the resources that a killed apply left out of the state.
 */
export function coversWholeStack({ options, recovery }: RunStatus): boolean {
  return isFullPlan(options) && recovery?.complete !== false;
}

/**
 * Returns the newest Run that planned a recovery (the import of resources that a killed apply left out of the state).
 * Returns undefined if there is no such Run, or if another apply has been killed since that Run.
 */
export function latestRecovery(runs: Run[]): Run | undefined {
  const wasKilled = ({ status }: Run): boolean => status?.failure?.reason === 'ApplyOutcomeUnknown';
  const [newest] = runs
    .filter((run) => wasKilled(run) || run.status?.recovery)
    .sort((a, b) => (b.status?.startedAt ?? '').localeCompare(a.status?.startedAt ?? ''));
  return newest && !wasKilled(newest) ? newest : undefined;
}

/** Whether the Run succeeded and left all the Stack's resources matching the source and inputs. */
export function hasConverged(status: RunStatus | undefined): boolean {
  return status?.phase === 'Succeeded' && coversWholeStack(status) && (!status.plan || hasBegunApply(status));
}

/**
 * Whether the apply has been given to a runner. Resources may then be changing, so a newer Run can no longer replace
 * this Run.
 */
export function hasBegunApply(status: RunStatus | undefined): boolean {
  return status?.job?.kind === 'Apply';
}

/**
 * Whether a state is empty and has been written at most once. Some backends store such a state during `init`, so
 * finding one does not mean that anything was ever applied.
 */
export function isBlankState({ empty, serial = 0 }: StateFound = {}): boolean {
  return empty === true && serial <= 1;
}
