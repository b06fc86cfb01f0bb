import type { HistoryRow, HistoryView } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { Badge, ChangeCounts, type Tone } from '../components/badges';
import { Empty } from '../components/loading';
import { Ago } from '../components/time';
import { RunLink } from '../stack/links';
import { escapeControls, historyPath, keyOf, shortRevision } from '../text';

const TONES: Record<string, Tone | undefined> = { Succeeded: 'good', Failed: 'bad', Applying: 'busy' };

export function HistoryList({ view, namesStacks }: { view: HistoryView; namesStacks?: boolean }): ReactNode {
  const { rows, gaps } = view;
  return (
    <>
      {rows.length === 0 && gaps.length === 0 && (
        <Empty title={namesStacks ? 'No Stack that exists has applied anything' : 'No apply or edit is on record'} />
      )}
      {rows.map((row) => (
        <Entry key={`${keyOf(row.stack)} ${row.id}`} row={row} namesStack={namesStacks} />
      ))}
      {gaps.map((gap) => (
        <p key={gap} className="footnote">
          {escapeControls(gap)}
        </p>
      ))}
    </>
  );
}

function Entry({ row, namesStack }: { row: HistoryRow; namesStack?: boolean }): ReactNode {
  const { stack, action, by, outcome, reason, run, revision, pullRequest, changes, targets, addresses } = row;
  const details = [
    reason !== outcome && reason,
    targets && `only ${targets.join(', ')}`,
    addresses?.join(action === 'state mv' ? ' to ' : ', '),
    revision && shortRevision(revision),
  ].filter(Boolean);
  return (
    <div className="row whole entry">
      <Badge tone={Object.hasOwn(TONES, outcome) ? (TONES[outcome] ?? 'warn') : 'warn'}>
        {escapeControls(outcome)}
      </Badge>
      <span className="name">
        {namesStack && (
          <div>
            <Link href={historyPath(stack)} data-row>
              {keyOf(stack)}
            </Link>
          </div>
        )}
        {escapeControls(action)} <span className="muted">by</span> {escapeControls(by || 'an unknown person')}
      </span>
      <div className="message">
        {changes && <ChangeCounts changes={changes} />}
        <p>
          {run && (row.isRunKept ? <RunLink namespace={stack.namespace} name={run} /> : escapeControls(run))}
          {run && details.length > 0 && ' · '}
          {escapeControls(details.join(' · '))}
          {pullRequest && (
            <>
              {' · '}
              <a href={pullRequest} target="_blank" rel="noreferrer">
                Pull request
              </a>
            </>
          )}
        </p>
      </div>
      <span className="when">
        <Ago time={row.startedAt} />
      </span>
    </div>
  );
}
