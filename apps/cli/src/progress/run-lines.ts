import { describeChanges, describeFindings, type ResourceItem, type RunStatus } from '@terrapulse/api';
import { describeResourceState, formatDuration, resourceName } from '@terrapulse/text';
import { paint, sanitize } from '../io/terminal';

/** Returns the lines to print for what changed in a Run's status between `before` and `after`. */
export function runLines(name: string, before: RunStatus | undefined, after: RunStatus): string[] {
  const lines: string[] = [];
  if (after.revision !== undefined && before?.revision === undefined)
    lines.push(`Run ${name} started for revision ${sanitize(after.revision)}`);
  if (after.engine && !before?.engine)
    lines.push(`Planning with ${sanitize(`${after.engine.name} ${after.engine.version}`)}`);
  for (const warning of after.warnings ?? []) {
    if (!before?.warnings?.includes(warning)) lines.push(`${paint('yellow', 'Warning')}: ${sanitize(warning)}`);
  }
  if (after.plan && !before?.plan) lines.push(`Plan ${after.plan.id}: ${describeChanges(after.plan.changes)}`);
  if (after.policy && after.policy.rulesHash !== before?.policy?.rulesHash) {
    // A denial is printed as the Run's failure, and a hold as the reason why its plan waits.
    for (const finding of after.policy.findings.filter(({ effect }) => effect === 'Warn'))
      lines.push(`${paint('yellow', 'Warning')}: ${sanitize(describeFindings([finding]))}`);
  }
  if (after.approver && !before?.approver) lines.push(`Applying, approved by ${sanitize(after.approver)}`);
  if (after.job?.kind === 'Apply') {
    const known = new Set(before?.resources?.items.map(progressKeyOf));
    const changed = after.resources?.items.filter(
      (item) => item.state !== 'Pending' && !known.has(progressKeyOf(item)),
    );
    lines.push(...(changed ?? []).map(resourceLine));
  }
  if (after.finishedAt && !before?.finishedAt && after.phase !== 'Failed') {
    const took = formatDuration(Date.parse(after.finishedAt) - Date.parse(after.startedAt));
    lines.push(`${sanitize(after.message)} ${paint('dim', `(${took})`)}`);
  }
  return lines;
}

function progressKeyOf(item: ResourceItem): string {
  return `${resourceName(item)}: ${describeResourceState(item)}`;
}

function resourceLine(item: ResourceItem): string {
  const { action, state, step, stepsDone, startedAt, finishedAt } = item;
  const name = `  ${sanitize(resourceName(item))}`;
  const words = describeResourceState(item).toLowerCase();
  if (state === 'Running') return `${name}: ${stepsDone ? words : `${sanitize(action)} in progress`}`;
  const hasFailed = state === 'Failed' || state === 'Tainted' || (state !== 'Unknown' && step !== undefined);
  const outcome = paint(state === 'Applied' ? 'green' : hasFailed ? 'red' : 'yellow', words);
  if (startedAt === undefined || finishedAt === undefined) return `${name}: ${outcome}`;
  const took = formatDuration(Date.parse(finishedAt) - Date.parse(startedAt));
  if (state === 'Applied' || state === 'Failed') return `${name}: ${outcome} after ${took}`;
  return `${name}: ${outcome}${hasFailed ? ` (the ${step ?? action} failed after ${took})` : ''}`;
}
