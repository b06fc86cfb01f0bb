import { describeChanges, formatDuration, type ResourceItem, type RunStatus } from '@terrapulse/api';
import { paint, plain } from '../terminal';

const DONE: Record<string, string> = {
  create: 'created',
  update: 'updated',
  replace: 'replaced',
  delete: 'deleted',
  read: 'read',
};

/** What is new in a Run's status, as lines to keep. */
export function runLines(name: string, before: RunStatus | undefined, after: RunStatus): string[] {
  const lines: string[] = [];
  if (after.revision !== undefined && before?.revision === undefined)
    lines.push(`Run ${name} started for revision ${plain(after.revision)}`);
  if (after.engine && !before?.engine)
    lines.push(`Planning with ${plain(`${after.engine.name} ${after.engine.version}`)}`);
  for (const warning of after.warnings ?? []) {
    if (!before?.warnings?.includes(warning)) lines.push(`${paint('yellow', 'Warning')}: ${plain(warning)}`);
  }
  if (after.plan && !before?.plan) lines.push(`Plan ${after.plan.id}: ${describeChanges(after.plan.changes)}`);
  if (after.approver && !before?.approver) lines.push(`Applying, approved by ${plain(after.approver)}`);
  if (after.job?.kind === 'Apply') {
    const known = new Map(before?.resources?.items.map(({ address, state }) => [address, state]));
    const changed = after.resources?.items.filter(
      ({ address, state }) => state !== 'Pending' && known.get(address) !== state,
    );
    lines.push(...(changed ?? []).map(resourceLine));
  }
  if (after.finishedAt && !before?.finishedAt && after.phase !== 'Failed') {
    const took = formatDuration(Date.parse(after.finishedAt) - Date.parse(after.startedAt));
    lines.push(`${plain(after.message)} ${paint('dim', `(${took})`)}`);
  }
  return lines;
}

function resourceLine({ address, action, state, startedAt = '', finishedAt = '' }: ResourceItem): string {
  if (state === 'Running') return `  ${plain(address)}: ${plain(action)} in progress`;
  const took = formatDuration(Date.parse(finishedAt) - Date.parse(startedAt));
  const outcome = state === 'Applied' ? paint('green', DONE[action] ?? 'done') : paint('red', 'failed');
  return `  ${plain(address)}: ${outcome} after ${took}`;
}
