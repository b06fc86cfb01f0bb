import type { Run } from './run';
import type { Stack } from './stack';

export const AUTOMATIC_APPROVER = 'approval.mode=Auto';

/** Who has approved a Run's plan, if anyone has. An approval counts only for the plan that it names. */
export function approverOf(run: Run, planId: string, stack: Stack | undefined): string | undefined {
  if (run.spec.approval?.planId === planId) return run.spec.approval.approver;
  const lastRun = stack?.status?.lastRun;
  // An edit that turns on Auto may also change the inputs, so it counts only once the Stack has confirmed this Run.
  const confirmed = lastRun?.generation === stack?.metadata.generation;
  const automatic = stack?.spec.approval?.mode === 'Auto' && confirmed && !lastRun?.needsPerson;
  return automatic ? AUTOMATIC_APPROVER : undefined;
}

/** Whether the Run can go no further until a person approves its plan. */
export function waitsForPerson(run: Run | undefined, stack: Stack | undefined): boolean {
  const { phase, plan } = run?.status ?? {};
  return (
    run !== undefined &&
    plan !== undefined &&
    phase === 'AwaitingApproval' &&
    approverOf(run, plan.id, stack) === undefined
  );
}
