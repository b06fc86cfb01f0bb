import {
  runName,
  runNumber,
  runOptions,
  type LastRun,
  type Run,
  type StackStatus,
  type Trigger,
} from '@terrapulse/api';
import type { ResolvedFacts, Step } from './decision';
import { checkRequestOf } from './drift';

/**
 * Puts the name of a new Run in the status. The Run is created only after that status is stored, so that no crash or
 * race can create two Runs.
 */
export function startRun(status: StackStatus, wanted: Trigger, facts: ResolvedFacts): Step {
  const { stack, inputs, runs, isTaken } = facts;
  const uncreated = uncreatedRun(status);
  // The status may name a Run that was never created. Reuse that name only if the inputs are unchanged, because a copy
  // of a Run's inputs is stored under the Run's name. A control plane replica that has just lost its leadership may
  // still be storing the old inputs under that name, and the new Run could then plan from them.
  const reusesName =
    uncreated?.fingerprint === inputs.fingerprint &&
    !isTaken(uncreated.name) &&
    !runs.some((run) => run.metadata.name === uncreated.name);
  let number = highestRunNumber(status, facts) + 1;
  while (isTaken(runName(stack.metadata.name, number))) number++;
  const name = reusesName ? uncreated.name : runName(stack.metadata.name, number);
  const trigger = uncreated && (reusesName || uncreated.trigger === 'Created') ? uncreated.trigger : wanted;
  const frozen = frozenFields(facts);
  const isRepair = frozen.planAs && (reusesName ? uncreated.planAs === 'RepairOnly' : needsRepairRun(status, facts));
  return {
    status: {
      ...status,
      lastHandledCheck: checkRequestOf(stack),
      runNumber: runNumber(stack.metadata.name, name),
      lastRun: { name, trigger, ...frozen, planAs: isRepair ? 'RepairOnly' : frozen.planAs },
    },
    action: { type: 'create-run', name, inputs, replaces: reusesName ? undefined : uncreated?.name },
  };
}

/**
 * Whether a Stack with `planAs` needs a Run that only repairs its backend. Other Stacks repair at the start of a plan,
 * but the identity in `planAs` may not write to the backend. A repair that stays pending must not keep the Stack from
 * planning, so such a Run is always followed by a plan.
 */
function needsRepairRun({ lastRun }: StackStatus, { hasRepairs, inputs }: ResolvedFacts): boolean {
  return hasRepairs === true && !(lastRun?.planAs === 'RepairOnly' && lastRun.fingerprint === inputs.fingerprint);
}

function highestRunNumber(status: StackStatus, { stack, runs, earlierRunNumber = 0 }: ResolvedFacts): number {
  const names = [status.lastRun?.name ?? '', ...runs.map((run) => run.metadata.name)];
  return Math.max(
    status.runNumber ?? 0,
    earlierRunNumber,
    ...names.map((name) => runNumber(stack.metadata.name, name)),
  );
}

/**
 * Lets a one-off Run (one that a user created) start, by naming it in `status.lastRun`. The Run's options are copied to
 * the status, so that later edits of the Run have no effect.
 */
export function admitOneOff(status: StackStatus, { metadata: { name, uid }, spec }: Run, facts: ResolvedFacts): Step {
  const frozen = frozenFields(facts);
  const options = { ...runOptions.parse(spec), ...frozen.options };
  return {
    status: { ...status, lastRun: { name, uid, phase: 'Queued', trigger: 'OneOff', ...frozen, options } },
    action: { type: 'admit-run', name, inputs: facts.inputs, replaces: uncreatedRun(status)?.name },
  };
}

/** Returns the fields of `lastRun` that record what the Run works on. */
function frozenFields({ stack, inputs, basis, scheduling, destroy }: ResolvedFacts): Omit<LastRun, 'name' | 'trigger'> {
  const { revision, fingerprint, target } = inputs;
  const options = scheduling.approval.mode === 'PlanOnly' && !destroy ? { planOnly: true } : undefined;
  const planAs = stack.spec.planAs && 'Reader';
  return { revision, fingerprint, generation: stack.metadata.generation ?? 0, target, basis, destroy, options, planAs };
}

/** Returns `lastRun` if the Run that it names may not exist yet. `lastRun` gets a phase once that Run is seen. */
function uncreatedRun({ lastRun }: StackStatus): LastRun | undefined {
  return lastRun?.phase ? undefined : lastRun;
}
