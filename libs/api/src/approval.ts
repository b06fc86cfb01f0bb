import type { Run, RunStatus } from './run';
import type { Stack } from './stack';

export const AUTOMATIC_APPROVER = 'approval.mode=Auto';
const DELETION_APPROVER = 'deletionPolicy=Destroy';

/** Who has approved a Run's plan, if anyone has. An approval counts only for the plan that it names. */
export function approverOf(run: Run, plan: RunStatus['plan'], stack: Stack | undefined): string | undefined {
  if (!plan) return undefined;
  if (run.spec.approval?.planId === plan.id) return run.spec.approval.approver;
  if (plan.hold !== undefined) return undefined;
  if (run.status?.destroy) return DELETION_APPROVER;
  // An edit that turns on Auto may also change the inputs, so it counts only once the Stack has confirmed this Run.
  const confirmed = stack?.status?.lastRun?.generation === stack?.metadata.generation;
  return stack?.spec.approval?.mode === 'Auto' && confirmed ? AUTOMATIC_APPROVER : undefined;
}

/** Whether the Run can go no further until a person approves its plan. */
export function waitsForPerson(run: Run | undefined, stack: Stack | undefined): boolean {
  return run?.status?.phase === 'AwaitingApproval' && approverOf(run, run.status.plan, stack) === undefined;
}
