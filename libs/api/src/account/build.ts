import type { Failure } from '@terrapulse/failures';
import { commandFor } from '@terrapulse/text';
import { refOf } from '../meta/resource';
import { describeRecovery } from '../run/recovery';
import type { Run } from '../run/run';
import { isFinal } from '../run/status';
import type { Condition } from '../schema/status-fields';
import { approverOf, describeWaveWait, waitsForWave } from '../stack/approval';
import { findCondition, HELD_BACK_REASON, RETRYING_REASON, type Stack, type StackStatus } from '../stack/stack';
import type { Blockers, DriftAccount, StoredAccount, WaitingPlan } from './account';
import { actionsIn } from './actions';
import { driftAccount } from './drift';
import { describeWaitingPlan, howToApprove, waitingPlanOf } from './plan';

/** Facts that only the control plane has. Without them a Stack's summary is still correct, but has less detail. */
export interface AccountContext {
  /** The Run that `status.lastRun` names. */
  run?: Run;
  blockers?: Blockers;
  /** When the next drift check is due, as Unix time in milliseconds. */
  nextCheckAt?: number;
  /** A sentence that says why the current fetch of the source is slow. Unset if no fetch is slow. */
  fetchDelay?: string;
}

type Headline = Pick<StoredAccount, 'state' | 'reason' | 'summary' | 'waitsFor' | 'next' | 'nextAt' | 'fix'>;

interface Facts extends AccountContext {
  stack: Stack;
  status: StackStatus;
  ready: Condition;
  plan: WaitingPlan | undefined;
  drift: DriftAccount | undefined;
}

/**
 * Builds `status.account`, the summary of a Stack that the CLI and the dashboard show. This function is pure. It
 * returns undefined until the Stack has a Ready condition.
 */
export function buildAccount(stack: Stack, context: AccountContext = {}): StoredAccount | undefined {
  const { metadata, status } = stack;
  const ready = findCondition(status, 'Ready');
  if (!status || !ready) return undefined;
  const plan = waitingPlanOf(stack, context.run);
  const drift = driftAccount(stack, context);
  const facts = { ...context, stack, status, ready, plan, drift };
  const deleting =
    metadata.deletionTimestamp !== undefined &&
    (status.lastRun?.destroy === true || ['Destroying', 'DeletionBlocked'].includes(ready.reason));
  const headline = status.failure
    ? whileFailing(status.failure, facts)
    : ready.status === 'True'
      ? withCaveats(whileApplied(facts), facts)
      : whileUnapplied(facts);
  const suspended = findCondition(status, 'Suspended')?.message;
  const actions = actionsIn(headline.fix, headline.next, suspended);
  const summary = withFetchDelay(headline, context);
  const isDestroying = deleting && headline.state === 'Working';
  return {
    ...headline,
    state: isDestroying ? 'Deleting' : headline.state,
    summary: isDestroying ? `The Stack has been deleted, and its resources are being destroyed. ${summary}` : summary,
    actions: actions.length > 0 ? actions : undefined,
    plan,
    blockers: context.blockers,
    drift,
    suspended,
    deleting: deleting || undefined,
  };
}

/**
 * Returns the summary, plus a note if a fetch of the source is slow. A Stack fetches its source again after an
 * approval, at a user's request, and after the control plane restarts. The Stack's conditions do not change while it
 * waits for such a fetch, so only this note shows the delay.
 */
function withFetchDelay({ reason, summary }: Headline, { fetchDelay }: AccountContext): string {
  return fetchDelay === undefined || reason === 'Fetching' ? summary : `${summary} Fetching the source. ${fetchDelay}`;
}

function whileFailing(failure: Failure, facts: Facts): Headline {
  const { stack, status, plan, run } = facts;
  const failed = { state: 'Failed', reason: failure.reason, summary: failure.message, fix: failure.hint } as const;
  const activity = findCondition(status, 'Reconciling');
  const next = activity?.message ?? 'Nothing, until the fix is made.';
  if (status.waitingFor) return { ...failed, state: 'Waiting', waitsFor: 'Stacks', next };
  if (plan) {
    if (status.blocked) return { ...failed, waitsFor: 'Approval', next };
    // The Stack has a failure and also a plan that waits for approval. Show the failure's hint instead of advising
    // approval: a killed apply may have left resources out of the state, and an ordinary plan would create them again.
    // The exception is a plan from `terrapulse recover`, which imports those resources, so approving it is the fix.
    const recovery = run?.status?.recovery;
    const fix = recovery ? `${describeRecovery(recovery)} ${howToApprove(plan, stack)}` : failure.hint;
    return { ...failed, fix, waitsFor: 'Approval', next: describeWaitingPlan(plan, stack) };
  }
  // A Policy that is broken keeps the Run waiting until someone corrects it.
  if (failure.reason === 'PolicyFailed' && run?.status?.failure) return { ...failed, waitsFor: 'Fix', next };
  if (activity?.reason === RETRYING_REASON || hasRunUnderWay(status)) return { ...failed, waitsFor: 'Run', next };
  if (!activity) return { ...failed, waitsFor: 'Fix', next };
  if (stack.spec.suspend) return { ...failed, waitsFor: 'Resume', next };
  // `retry.nextAt` is when the last failed Run is due to be retried. Omit that time while another problem blocks the
  // Stack, because the retry cannot start then.
  const nextAt = status.blocked ? undefined : status.retry?.nextAt;
  return { ...failed, waitsFor: failure.stage === 'admit' && !status.retry ? 'Fix' : 'Retry', next, nextAt };
}

/** Whether a Run is active or about to start, and may clear the Stack's failure without help from a person. */
function hasRunUnderWay({ lastRun, failure, retry, blocked }: StackStatus): boolean {
  const phase = lastRun?.phase;
  if (phase === 'AwaitingApproval') return !blocked;
  const lacksPool = failure?.reason === 'InputMissing' && failure.stage === 'admit';
  return !lacksPool && (phase === undefined ? retry !== undefined : !isFinal(phase));
}

function whileUnapplied(facts: Facts): Headline {
  const { stack, status, ready, plan, run } = facts;
  const { reason, message: summary } = ready;
  if (reason === 'Suspended') return blockedBySuspension(facts, summary);
  if (plan) return awaitingApproval(plan, facts);
  const approvedWait = awaitingWave(facts) ?? awaitingWindow(facts);
  if (approvedWait) return approvedWait;
  if (reason === 'Fetching') return { state: 'Working', reason, summary, waitsFor: 'Source' };
  if (reason !== 'AwaitingApproval') return { state: 'Working', reason, summary, waitsFor: 'Run' };
  // No plan is waiting for approval any more, although the Ready condition still has the reason AwaitingApproval. The
  // condition keeps that reason until the source has been fetched again.
  const approved = run && approverOf(run, run.status?.plan, stack) !== undefined;
  const message = `Run ${status.lastRun?.name ?? ''} ${approved ? 'is approved' : 'no longer waits for approval'}.`;
  return { state: 'Working', reason: 'Queued', summary: message, waitsFor: 'Run' };
}

/**
 * Returns the headline (the state, summary and advice) of a Stack whose Ready condition is True. Ready stays True while
 * the Stack has drifted, is suspended, or has a Run that a user created. So the headline comes from other status
 * fields.
 */
function whileApplied(facts: Facts): Headline {
  const { stack, status, ready, plan, drift } = facts;
  const { name = '', phase, trigger } = status.lastRun ?? {};
  const suspension = findCondition(status, 'Suspended');
  if (phase === 'Applying')
    return { state: 'Working', reason: 'Applying', summary: `Run ${name} is applying.`, waitsFor: 'Run' };
  if (phase === 'AwaitingApproval' && !plan && (!suspension || trigger === 'OneOff')) {
    const summary = `Run ${name} no longer waits for approval.`;
    return (
      awaitingWave(facts) ?? awaitingWindow(facts) ?? { state: 'Working', reason: 'Queued', summary, waitsFor: 'Run' }
    );
  }
  if (plan && trigger !== 'Drift') return awaitingApproval(plan, facts);
  if (suspension?.reason === HELD_BACK_REASON)
    return blockedBySuspension(facts, `${ready.message} The Stack is suspended. ${suspension.message}`);
  if (drift?.result === 'Found') {
    const drifted = { state: 'Drifted', reason: 'DriftDetected', summary: drift.message ?? '' } as const;
    const isPlanOnly = stack.spec.approval?.mode === 'PlanOnly';
    const fix = isPlanOnly ? undefined : `${commandFor('run', stack.metadata)} makes a plan that corrects it.`;
    if (!plan) return { ...drifted, fix };
    const waiting = awaitingApproval(plan, facts);
    return { ...waiting, ...drifted, summary: `${drifted.summary} ${waiting.summary}` };
  }
  if (drift?.result === 'Failed') {
    const { reason = 'Unknown', message: summary = '' } = findCondition(status, 'Drifted') ?? {};
    const nextAt = drift.nextCheckAt;
    const next = nextAt && `The next check starts at ${nextAt}.`;
    return { state: 'Failed', reason, summary, fix: status.lastCheck?.failure?.hint, next, nextAt };
  }
  if (suspension) return { state: 'Suspended', reason: 'Suspended', summary: ready.message };
  return { state: 'Ready', reason: ready.reason, summary: ready.message };
}

/**
 * Adds to the headline anything that keeps an applied Stack from noticing changes: a suspension, an unreachable source
 * or a stuck dependency. The Stack would otherwise look healthy.
 */
function withCaveats(headline: Headline, { stack, status, blockers, drift, plan }: Facts): Headline {
  const adding = (caveat: string): Headline => ({ ...headline, summary: `${headline.summary} ${caveat}` });
  const { sourceOutage } = status;
  if (headline.waitsFor === 'Resume') return headline;
  if (stack.spec.suspend) return adding('The Stack is suspended.');
  if (sourceOutage) {
    const { since, toleratedUntil, failure } = sourceOutage;
    return {
      waitsFor: 'Source',
      next: `Terrapulse retries the fetch automatically. If it still fails at ${toleratedUntil}, the Stack stops being Ready.`,
      fix: failure.hint,
      ...adding(`Its source has been unreachable since ${since}: ${failure.message}`),
    };
  }
  if (!blockers?.needsPerson || plan || drift?.paused === undefined) return headline;
  return { waitsFor: 'Stacks', fix: adviceOnBlocker(blockers), ...adding(drift.paused) };
}

function adviceOnBlocker({ root }: Blockers): string | undefined {
  return root && `${commandFor('why', refOf(root))} says what that Stack needs.`;
}

function awaitingApproval(plan: WaitingPlan, { stack }: Facts): Headline {
  // If the plan would create resources that a killed apply already created, `heldBecause` quotes `terrapulse recover`.
  // Advise that command instead of approval. This case arises when the Stack no longer shows the killed apply as a
  // failure, for example after the Stack was deleted and created again.
  const recover = commandFor('recover', stack.metadata);
  const wouldDuplicate = plan.heldBecause?.includes(recover) === true;
  return {
    state: 'AwaitingApproval',
    reason: 'AwaitingApproval',
    summary: describeWaitingPlan(plan, stack),
    waitsFor: 'Approval',
    next: plan.expiresAt && `Unless it is approved, the plan expires at ${plan.expiresAt}.`,
    fix: wouldDuplicate
      ? `Run ${recover}, which plans the import of what the killed apply made.`
      : howToApprove(plan, stack),
  };
}

/** Returns the headline of a Stack whose plan is approved, and waits for the plans of an earlier wave. */
function awaitingWave({ stack, run }: Facts): Headline | undefined {
  const plan = run?.status?.phase === 'AwaitingApproval' ? run.status.plan : undefined;
  if (!run || !plan || !waitsForWave(run, plan, stack)) return undefined;
  return {
    state: 'Waiting',
    reason: 'AwaitingWave',
    summary: `Plan ${plan.id} is waiting for its turn. ${describeWaveWait(run)}`,
    waitsFor: 'Run',
    next: 'If an earlier plan fails, this plan needs approval again.',
  };
}

/** Returns the headline of a Stack whose plan is approved, and waits for a Policy's window. */
function awaitingWindow({ run }: Facts): Headline | undefined {
  const { phase, plan, message = '' } = run?.status ?? {};
  if (phase !== 'AwaitingApproval' || !plan?.window) return undefined;
  const nextAt = plan.window.opensAt;
  return { state: 'Waiting', reason: 'AwaitingWindow', summary: message, waitsFor: 'Window', nextAt };
}

function blockedBySuspension({ stack }: Facts, summary: string): Headline {
  const fix = `Run ${commandFor('resume', stack.metadata)}.`;
  return { state: 'Suspended', reason: 'Suspended', summary, waitsFor: 'Resume', fix };
}
