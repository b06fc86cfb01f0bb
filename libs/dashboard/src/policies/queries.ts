import { NOTIFIERS, POLICIES, type Policy, type Run } from '@terrapulse/api';
import type { Reader } from '../objects/reader';
import { listRows } from '../objects/status-rows';
import type { NotifierRow, Objections, PolicyRow, Rows } from '../views';

export function policiesView(reader: Reader): Promise<Rows<PolicyRow>> {
  return listRows(reader, POLICIES, ({ spec, status }) => ({
    stacks: status?.stacks,
    rules: status?.rules,
    window: status?.window,
    protect: spec.protect,
    windows: spec.windows?.map(describeWindow),
  }));
}

export function notifiersView(reader: Reader): Promise<Rows<NotifierRow>> {
  return listRows(reader, NOTIFIERS, ({ spec: { format, on } }) => ({ format, on }));
}

/** Returns the denials and holds of a Run's plan. A hold no longer counts once the plan has been approved. */
export function objectionsTo(run: Run | undefined): Objections | undefined {
  const { policy, approver } = run?.status ?? {};
  const findings = policy?.findings.filter(({ effect }) => effect === 'Deny' || (effect === 'Hold' && !approver));
  return run && findings?.length ? { run: run.metadata.name, findings } : undefined;
}

function describeWindow(window: NonNullable<Policy['spec']['windows']>[number]): string {
  const { kind, schedule, duration, timeZone = 'UTC' } = window;
  return `${kind} for ${duration} from \`${schedule}\`, ${timeZone}`;
}
