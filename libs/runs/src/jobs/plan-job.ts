import { isPreview, readsState, type Run, type RunStatus } from '@terrapulse/api';
import type { JobSettings } from '@terrapulse/protocol';
import type { Job } from '@terrapulse/runners';
import { pendingRepairs, writerOf } from '@terrapulse/state';
import type { SnapshotHeader } from '@terrapulse/storage';
import type { RunContext } from '../machine/state';
import { doubtsForPlan } from '../recovery';
import type { JobResources } from './build-job';
import { maskSlots } from './mask-slots';
import { repairSlots } from './repair-slots';
import { needsDigest, planDigestSlot, plannedOutputsSlot } from './review-slots';
import { planSlots, policyInputSlot, readablePlanSlot } from './uploads';

/**
 * Whom a job runs as, which decides what it may be given.
 * - `stack`: the Stack's own identity, which applies have.
 * - `reader`: the identity in `spec.planAs`. The job gets no secret of an apply's, and cannot repair the backend.
 * - `preview`: like `reader`, and the job cannot store anything for the Stack either.
 */
export type JobIdentity = 'stack' | 'reader' | 'preview';

export interface PlanJobFacts extends Pick<RunContext, 'run' | 'spec' | 'stack'> {
  status: RunStatus;
  identity: JobIdentity;
  header: SnapshotHeader | undefined;
}

/** Turns off the parts of a plan job that tell other systems about the plan, or that store something for the Stack. */
const FOR_A_PREVIEW: JobSettings = { preview: true, webhooks: [], keepJsonPlan: false, keepInventory: false };

export function identityOf(run: Run, { planAs, job }: RunStatus): JobIdentity {
  if (isPreview(run)) return 'preview';
  return planAs === 'Reader' && job?.kind !== 'Apply' ? 'reader' : 'stack';
}

/** Adds the settings and slots of a plan to those that every job has. */
export async function completePlanJob(common: Job, facts: PlanJobFacts, resources: JobResources): Promise<Job> {
  const { run, status, identity, header } = facts;
  const { files, states, limits } = resources;
  const writer = writerOf(run);
  const ledger = await states.ledgers.read(writer.stack);
  // `limits.stateBytes` applies only to a state that another tool wrote. A state is assumed to be from another tool if
  // the Stack's ledger (its record of applies) shows no use of the state by a Run, and no edit with `terrapulse state`.
  const isFromElsewhere = ledger.epoch === 0 && !ledger.home;
  const routine = status.trigger === 'Drift' && facts.stack?.status?.settled !== undefined;
  const digestPlan = needsDigest(run, facts.spec);
  const sendPolicyInput = mayWait(facts) || (await resources.policies.hasRules(writer.stack));
  const stateMasks = maskSlots(writer.stack, { getsStackMasks: identity === 'stack' }, resources);
  const withheld = identity === 'stack' ? [] : await files.masks.unchecked(writer.stack);
  const reading: Job = {
    ...common,
    settings: {
      ...common.settings,
      engine: { name: header?.engine },
      routine,
      limits,
      digestPlan,
      sendPolicyInput,
      recover: run.spec.recover !== undefined,
    },
    doubts: ledger.doubtRuns && (() => doubtsForPlan(run, ledger, resources)),
    downloads: {
      ...common.downloads,
      state: () => states.stored.open(writer.state, isFromElsewhere ? limits.stateBytes : undefined),
      masks: stateMasks.download,
    },
    uploads: {
      readablePlan: readablePlanSlot(run, withheld, resources),
      ...(sendPolicyInput && { policyInput: policyInputSlot(run, resources) }),
      ...(digestPlan && { planDigest: planDigestSlot(run, header?.sourceDigest, resources) }),
    },
  };
  if (readsState(status.options)) return reading;
  const results = { ...planSlots(run, common.settings, resources), masks: stateMasks.upload };
  switch (identity) {
    case 'preview':
      return extended(reading, {
        settings: FOR_A_PREVIEW,
        uploads: { plannedOutputs: plannedOutputsSlot(run, resources) },
      });
    case 'reader':
      return extended(reading, { uploads: results });
    case 'stack': {
      const { downloads, uploads } = repairSlots(states, writer, status);
      const settings = { hasRepairs: pendingRepairs(ledger) !== undefined, repairOnly: status.planAs === 'RepairOnly' };
      return extended(reading, { settings, downloads, uploads: { ...uploads, ...results } });
    }
  }
}

/**
 * Whether the plan is likely to wait for approval. Such a plan is stored for Policies even if none covers it yet, so that
 * a new Policy can be tried on it, and can judge it without a new plan.
 */
function mayWait({ status: { trigger, options }, spec }: PlanJobFacts): boolean {
  return !options?.planOnly && (spec?.approval.mode !== 'Auto' || trigger === 'OneOff' || trigger === 'Drift');
}

function extended(job: Job, { settings, downloads, uploads }: Partial<Job>): Job {
  return {
    ...job,
    settings: { ...job.settings, ...settings },
    downloads: { ...job.downloads, ...downloads },
    uploads: { ...job.uploads, ...uploads },
  };
}
