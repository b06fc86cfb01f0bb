import {
  fingerprintOf,
  hasBegunApply,
  isPreview,
  keyOf,
  stackOf,
  timestamp,
  type Run,
  type RunStatus,
} from '@terrapulse/api';
import type { Store } from '@terrapulse/platform';
import type { Allocation } from '@terrapulse/runners';
import { stateLocationOf, type Ownership, type StateLocation } from '@terrapulse/state';
import { jobId, type JobResources } from '../jobs/build-job';
import { needsDigest } from '../jobs/review-slots';
import { isReady } from '../machine/runner';
import type { ActiveJob, Admission, Applying, PlanEnded, Planning, RunState, Withdrawn } from '../machine/state';
import { withdrawalOf } from '../machine/withdrawal';
import { NO_RULES, readApprovalRules, type ApprovalObservation, type ApprovalSources } from './approval';
import { readDoubts } from './doubts';
import { findSuccessor, type SuccessorSources } from './successor';

export interface StateSources extends JobResources, SuccessorSources, ApprovalSources {
  store: Store;
  policies: JobResources['policies'] & ApprovalSources['policies'];
}

/** What the controller has already found out about a Run. */
export interface Known {
  admission: Admission | undefined;
  approval: ApprovalObservation;
  /** Undefined if the Run has no runner and needs none. */
  allocation: Allocation | undefined;
  /** True for a preview whose place another Run needs. */
  mustMakeWay: boolean;
  now: number;
}

/** Works out which state a Run is in, and reads from the store only what that state needs. It writes nothing. */
export async function observeState(run: Run, known: Known, sources: StateSources): Promise<RunState> {
  const { admission, approval, allocation, mustMakeWay, now } = known;
  const { status } = run;
  const { ledgers } = sources.states;
  if (status && hasBegunApply(status)) return observeApply(run, status, activeJob(run, allocation), sources);
  const withdrawn = withdrawalOf(run);
  if (withdrawn) return withdrawn;
  // The snapshot (the copy of the inputs) of a drift check or a preview is kept only in memory until a plan is saved. If
  // the leader changes before then, the snapshot is lost, and the Run has to start again.
  const isInMemory = admission?.trigger === 'Drift' || admission?.trigger === 'Preview';
  if (isInMemory && !status?.plan && !(await sources.files.snapshots.has(run.metadata)))
    return superseded(`The control plane was replaced, so the ${isPreview(run) ? 'preview' : 'check'} starts again.`);
  if (mustMakeWay) return superseded('The preview made way for a Run that needed its runner, and starts again.');
  if (!admission) return { type: 'unadmitted', ledger: run.spec.recover && (await ledgers.read(stackOf(run))) };
  if (status?.phase === 'Planning') return observePlan(run, status, activeJob(run, allocation), sources);
  // At this point, `allocation` (the answer to the Run's request for a runner) is unset only in the phase
  // AwaitingApproval. It is tested here only to narrow its type for the code below.
  if (status?.phase === 'AwaitingApproval' || !allocation) return { type: 'awaitingApproval', ...approval };

  const ready = allocation.type === 'assigned' && isReady(allocation.runner) ? allocation.runner.record : undefined;
  const runner = ready && { ...ready, connectedAt: ready.connectedAt ?? timestamp(now) };
  if (status?.phase === 'Applying')
    return runner
      ? { type: 'readyToApply', runner, ...approval }
      : { type: 'awaitingApplyRunner', allocation, ...approval };
  return runner
    ? { type: 'readyToPlan', runner, ledger: await ledgers.read(stackOf(run)) }
    : { type: 'awaitingPlanRunner', allocation };
}

function superseded(why: string): Withdrawn {
  return { type: 'withdrawn', how: 'superseded', why };
}

async function observePlan(
  run: Run,
  status: RunStatus,
  active: ActiveJob,
  sources: StateSources,
): Promise<Planning | PlanEnded> {
  const { states } = sources;
  const { outcome, backend, state } = active.report ?? {};
  if (!outcome || outcome.type === 'applied')
    return { type: 'planning', ...active, ledger: state && (await states.ledgers.read(stackOf(run))) };
  const found = state && stateLocationOf({ ...status, backend, state });
  const hasChanges = outcome.type === 'planned' && outcome.hasChanges;
  const isDigested = hasChanges && needsDigest(run, sources.stacks.get(stackOf(run))?.spec);
  const digest = isDigested ? await sources.files.readable.getPlanDigest(run) : undefined;
  const fingerprint = digest && fingerprintOf(digest);
  const [ledger, ownership, rules] = await Promise.all([
    states.ledgers.read(stackOf(run)),
    found ? readOwnership(run, found, sources) : {},
    hasChanges ? readApprovalRules(run, fingerprint, sources) : NO_RULES,
  ]);
  return { type: 'planEnded', ...active, ...rules, outcome, fingerprint, ledger, ownership };
}

async function readOwnership(run: Run, location: StateLocation, sources: StateSources): Promise<Ownership> {
  const ownership = await sources.states.owners.inspect(stackOf(run), location);
  if (!run.status?.destroy || ownership.wantedBy) return ownership;
  return { ...ownership, wantedBy: await findSuccessor(stackOf(run), location, sources) };
}

async function observeApply(
  run: Run,
  { plan }: RunStatus,
  active: ActiveJob,
  sources: StateSources,
): Promise<Applying> {
  if (!plan) throw damagedStatus(run, 'plan');
  const { report, health } = active;
  const endedUnsaved = report?.outcome
    ? report.outcome.type === 'failed' && report.outcome.stateInDoubt
    : health.state === 'gone';
  return { type: 'applying', ...active, plan, doubts: endedUnsaved ? await readDoubts(run, report, sources) : [] };
}

function activeJob(run: Run, allocation: Allocation | undefined): ActiveJob {
  const job = run.status?.job;
  if (!job || allocation?.type !== 'assigned') throw damagedStatus(run, job ? 'runner' : 'job');
  const { key, health, job: given } = allocation.runner;
  return { job, runnerKey: key, health, report: given?.id === jobId(run, job.kind) ? given.report : undefined };
}

/**
 * Returns the error for a status that lacks a required field. The controller never stores such a status, but someone
 * who can write the status subresource could.
 */
function damagedStatus({ metadata, status }: Run, field: string): Error {
  return new Error(`Run ${keyOf(metadata)} is ${status?.phase ?? 'active'}, but has no status.${field}`);
}
