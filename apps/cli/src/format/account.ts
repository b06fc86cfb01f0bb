import { accountOf, type Blockers, type DriftAccount, type Stack } from '@terrapulse/api';
import type { Section } from './sections';

/**
 * Returns the sections that `terrapulse why` prints for a Stack. They are built from `status.account`, the control
 * plane's description of the Stack's situation. A line is left out if the first section already contains its text.
 */
export function accountSections(stack: Stack): Section[] {
  const { state, summary, failure, fix, next, nextAt, blockers, suspended, deleting, drift } = accountOf(stack);
  const first = stack.status?.retry?.first;
  const unlessInSummary = (line: string | undefined): string | undefined =>
    line && summary.includes(line) ? undefined : line;
  return [
    [failure && state !== 'Ready' ? 'Cause' : 'Status', [summary]],
    ['Evidence', failure?.evidence ?? []],
    ['Fix', [fix]],
    ['First', [first && first.message !== failure?.message ? `${first.reason}: ${first.message}` : undefined]],
    ['Next', [next]],
    ['Waits for', [blockers && describeBlockers(blockers)]],
    [
      'Deletion',
      [deleting && state !== 'Deleting' ? 'The Stack has been deleted, and waits for its destroy.' : undefined],
    ],
    ['Suspended', [unlessInSummary(suspended)]],
    [
      'Drift',
      drift ? [unlessInSummary(drift.message), describeSchedule(drift, nextAt), unlessInSummary(drift.paused)] : [],
    ],
  ];
}

function describeBlockers({ direct, root, message }: Blockers): string {
  const isIndirect = direct.length > 0 && !direct.includes(root ?? '');
  return isIndirect ? `${message}, through ${direct.join(', ')}.` : `${message}.`;
}

function describeSchedule({ checkedAt, nextCheckAt }: DriftAccount, nextAt: string | undefined): string {
  const due = nextCheckAt === nextAt ? undefined : nextCheckAt;
  return [checkedAt && `Last checked at ${checkedAt}.`, due && `The next check is due at ${due}.`]
    .filter(Boolean)
    .join(' ');
}
