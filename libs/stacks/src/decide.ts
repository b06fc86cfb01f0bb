import {
  hasBegunApply,
  isCleanedUp,
  isFinal,
  REQUESTED_AT_ANNOTATION,
  runName,
  runNumber,
  STAGES,
  SUPERSEDED_ANNOTATION,
  waitsForPerson,
  type Failure,
  type Run,
  type Stack,
  type StackStatus,
  type Trigger,
} from '@terrapulse/api';
import type { Resolution, ResolvedInputs } from '@terrapulse/inputs';
import { stampConditions } from '@terrapulse/platform';
import { recordLastRun } from './last-run';
import { conditionsOf, whileDestroying, type Verdict } from './verdict';

/** All that a decision about a Stack may depend on. */
export interface StackFacts {
  stack: Stack;
  inputs: Resolution;
  runs: Run[];
  state?: StackStatus['state'];
  /** Why nothing may be planned: its state is missing, or an apply may still be running. */
  blocked?: Failure;
  /** The Stack has been deleted, and `inputs` are those to destroy with. */
  destroy?: true;
  /** Whether failed Runs are tried again unasked. */
  retries: boolean;
  /** Trouble with the store, or with writing the outputs Secret. */
  obstacle?: Failure;
  now: number;
  /** In [0, 1), for jitter. */
  random: number;
}

export type StackAction =
  { type: 'create-run'; name: string; inputs: ResolvedInputs; replaces?: string } | { type: 'supersede'; run: Run };

export interface StackDecision {
  status: StackStatus;
  action?: StackAction;
  revisitAt?: number;
}

interface Step extends StackDecision {
  /** Unset leaves the conditions as they are. */
  verdict?: Verdict;
}

const RETRYING = 'This is tried again by itself.';
const BLOCKED_POLL_MS = 10_000;

/** Decides when a Stack runs. Pure. */
export function decide(facts: StackFacts): StackDecision {
  const { stack, runs, obstacle, now } = facts;
  const last = runs.find((run) => run.metadata.name === stack.status?.lastRun?.name);
  const { verdict: found, ...decision } = step(recordLastRun(stack.status ?? {}, last, now, facts.random), last, facts);
  const shown = obstacle && found?.state !== 'failing' ? failing(obstacle) : found;
  const verdict = shown && facts.destroy ? whileDestroying(shown, stack.metadata) : shown;
  const waiting =
    last &&
    waitsForPerson(last, { ...stack, status: decision.status }) &&
    decision.action?.type !== 'supersede' &&
    !isSuperseded(last);
  const status = { ...decision.status, state: facts.state, pendingPlan: waiting ? last.status?.plan : undefined };
  if (!verdict) return { ...decision, status };
  const observedGeneration = stack.metadata.generation ?? 0;
  const conditions = stampConditions(conditionsOf(verdict, observedGeneration), status.conditions, now);
  const failure = verdict.state === 'failing' ? verdict.failure : undefined;
  return { ...decision, status: { ...status, observedGeneration, conditions, failure } };
}

function step(before: StackStatus, last: Run | undefined, facts: StackFacts): Step {
  const { stack, inputs, runs, blocked } = facts;
  const request = stack.metadata.annotations?.[REQUESTED_AT_ANNOTATION];
  const status = { ...before, lastHandledRequest: request };
  const { lastRun, retry } = status;
  const active = last && !isFinal(last.status?.phase) ? last : undefined;
  if (blocked && !hasBegunApply(active?.status)) {
    // A state that is put back without our label sends no event.
    const verdict = { state: 'failing', failure: blocked } as const;
    return { status, verdict, action: supersede(active), revisitAt: facts.now + BLOCKED_POLL_MS };
  }
  if (inputs.state === 'fetching') {
    // After a restart nothing is known of the source for a moment, which is no reason to stop being Ready.
    const settled = before.observedGeneration === stack.metadata.generation;
    return {
      status: before,
      verdict: settled ? undefined : { state: 'progressing', reason: 'Fetching', message: 'Fetching the source.' },
    };
  }
  if (inputs.state === 'failed') {
    // A source that is merely out of reach may not have changed, so its Run goes on.
    const outdated = inputs.failure.terminal === true || lastRun?.generation !== stack.metadata.generation;
    return { status, verdict: failing(inputs.failure), action: outdated ? supersede(active) : undefined };
  }
  const current = lastRun?.fingerprint === inputs.fingerprint;
  if (active) {
    const action = current ? undefined : supersede(active);
    const confirmed = current
      ? { ...status, lastRun: { ...lastRun, generation: stack.metadata.generation ?? 0 } }
      : status;
    if (current || hasBegunApply(active.status)) {
      return { status: confirmed, action, verdict: verdictOfRun(active, { ...stack, status: confirmed }) };
    }
    const replacing = queued(`Run ${active.metadata.name} is being replaced, because the inputs changed.`);
    return { status, action, verdict: leavesDoubt(retry?.last) ? whileRetrying(status, replacing) : replacing };
  }
  if (current && lastRun.phase === 'Succeeded') {
    // A new commit with the same content needs no Run, and is applied all the same.
    const message = `Revision ${inputs.revision} is applied.`;
    return { status: { ...status, lastAppliedRevision: inputs.revision }, verdict: { state: 'ready', message } };
  }
  const asked = request !== before.lastHandledRequest || lastRun?.generation !== stack.metadata.generation;
  // A cancel is recorded as a failure that cannot be retried. A Run that was only deleted has none.
  const stopped = lastRun?.phase === 'Failed' || (lastRun?.phase === 'Cancelled' && retry?.last.reason === 'Cancelled');
  if (current && stopped && retry && !asked) {
    const dueAt = retry.nextAt === undefined || !facts.retries ? undefined : Date.parse(retry.nextAt);
    const next = dueAt === undefined ? undefined : `Attempt ${retry.failures + 1} starts at ${retry.nextAt ?? ''}.`;
    if (dueAt === undefined || facts.now < dueAt)
      return { status, verdict: { state: 'failing', failure: retry.last, next }, revisitAt: dueAt };
  }
  const trigger: Trigger = !lastRun ? 'Created' : !current ? 'InputsChanged' : asked ? 'Requested' : 'Retry';
  const carriesOn = trigger === 'Retry' || (current && !lastRun.phase) || leavesDoubt(retry?.last);
  const carried = carriesOn ? status : { ...status, retry: undefined };
  const earlier = runs.find((run) => !isCleanedUp(run));
  if (!earlier) return startRun(carried, trigger, inputs, facts);
  const waiting = queued(`Waiting for Run ${earlier.metadata.name} to end; \`terrapulse why\` on that Run says more.`);
  // The request stays unhandled until it has had its Run.
  return { status: before, verdict: whileRetrying(carried, waiting) };
}

/** Names the Run in status. It is created once that is stored, so that no crash or race can make two. */
function startRun(
  status: StackStatus,
  trigger: Trigger,
  inputs: ResolvedInputs,
  { stack, runs, destroy }: StackFacts,
): Step {
  const previous = status.lastRun;
  const uncreated = previous && !previous.phase ? previous : undefined;
  const names = [previous?.name ?? '', ...runs.map((run) => run.metadata.name)];
  // A name stands for one fingerprint, because a stalled leader may yet store the snapshot that it meant for it.
  const same = uncreated?.fingerprint === inputs.fingerprint;
  const name = same ? uncreated.name : runName(stack.metadata.name, Math.max(...names.map(runNumber)) + 1);
  const { revision, fingerprint, target } = inputs;
  const generation = stack.metadata.generation ?? 0;
  const lastRun = {
    name,
    trigger: uncreated?.trigger ?? trigger,
    revision,
    fingerprint,
    generation,
    target,
    destroy,
  };
  const verdict = whileRetrying(status, queued(`Run ${name} is about to start.`));
  return {
    status: { ...status, lastRun },
    verdict,
    action: { type: 'create-run', name, inputs, replaces: same ? undefined : uncreated?.name },
  };
}

function verdictOfRun(active: Run, stack: Stack): Verdict {
  const { metadata, status: run } = active;
  const status = stack.status ?? {};
  if (run?.failure) return { state: 'failing', failure: run.failure, next: `Run ${metadata.name} is still waiting.` };
  if (!run || isFinal(run.phase)) return whileRetrying(status, queued(`Run ${metadata.name} is about to start.`));
  const verdict = { state: 'progressing', reason: run.phase, message: run.message } as const;
  if (waitsForPerson(active, stack)) {
    const cause = run.plan?.hold === undefined ? undefined : status.retry?.last;
    return cause && leavesDoubt(cause) ? { state: 'failing', failure: cause, next: run.message } : verdict;
  }
  const hasGotPast = STAGES.indexOf(run.stage) > STAGES.indexOf(status.retry?.last.stage ?? 'delete');
  return whileRetrying(
    hasGotPast ? {} : status,
    run.phase === 'AwaitingApproval' ? queued(`Run ${metadata.name} is approved.`) : verdict,
  );
}

/** The last error stays in view until a retry has got past it. */
function whileRetrying({ retry }: StackStatus, verdict: Verdict & { state: 'progressing' }): Verdict {
  return retry
    ? {
        state: 'failing',
        failure: retry.last,
        next: `Attempt ${retry.failures + 1}: ${verdict.message}`,
        retrying: true,
      }
    : verdict;
}

/** Such a failure stays in view, for whoever reads the next plan, until a Run has succeeded or failed in another way. */
function leavesDoubt(cause: Failure | undefined): boolean {
  return cause?.reason === 'ApplyOutcomeUnknown' || cause?.reason === 'StateConflict';
}

function supersede(run: Run | undefined): StackAction | undefined {
  return run && !hasBegunApply(run.status) && !isSuperseded(run) ? { type: 'supersede', run } : undefined;
}

function isSuperseded(run: Run): boolean {
  return run.metadata.annotations?.[SUPERSEDED_ANNOTATION] !== undefined;
}

function failing(failure: Failure): Verdict {
  return { state: 'failing', failure, next: failure.terminal ? undefined : RETRYING };
}

function queued(message: string): Verdict & { state: 'progressing' } {
  return { state: 'progressing', reason: 'Queued', message };
}
