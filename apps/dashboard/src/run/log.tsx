import { count } from '@terrapulse/text';
import { useDeferredValue, useMemo, useState, type ReactNode } from 'react';
import { useLog, type Log } from '../api/hooks';
import { useQueryParameter } from '../browser';
import { Empty, Loaded } from '../components/loading';
import { Search } from '../components/search';
import { VirtualList } from '../components/virtual-list';
import { toRows } from '../text';
import { Highlighted, MatchButtons, useMatches } from './matches';

export function LogView({ path, uid, hasEnded }: { path: string; uid: string; hasEnded: boolean }): ReactNode {
  const query = useLog(path, uid, hasEnded);
  return (
    <Loaded query={query}>
      {(log) =>
        log.offset === 0 ? (
          <Empty title={hasEnded ? 'It has no log' : 'The engine has printed nothing yet'} />
        ) : (
          <Lines log={log} />
        )
      }
    </Loaded>
  );
}

/** Shows a log. The view follows new lines as long as the end of the log is visible and the search box is empty. */
function Lines({ log: { rows: whole, tail, isAfterEnd } }: { log: Log }): ReactNode {
  const [typed, setTyped] = useQueryParameter('find');
  const wanted = useDeferredValue(typed).toLowerCase();
  const [follows, setFollows] = useState(true);
  const rows = useMemo(
    () => (tail.length > 0 ? whole.concat(toRows(new TextDecoder().decode(tail))) : whole),
    [whole, tail],
  );
  const matches = useMatches(rows, wanted);
  const { current, position } = matches;
  const render = (index: number): ReactNode => (
    <div className={index === current ? 'line current' : 'line'}>
      <span className="number">{index + 1}</span>
      <Highlighted text={rows[index] ?? ''} wanted={wanted} />
    </div>
  );
  return (
    <>
      <div className="toolbar">
        <Search label="Search the log" value={typed} onChange={setTyped} onKeyDown={matches.onKeyDown} />
        <MatchButtons matches={matches} />
        <span className="muted" role="status">
          {wanted === ''
            ? count(rows.length, 'line')
            : matches.count === 0
              ? 'No match'
              : `${position + 1} of ${count(matches.count, 'line')}`}
        </span>
      </div>
      <VirtualList
        label="Log"
        className="card code fill"
        count={rows.length}
        rowHeight={20}
        render={render}
        reveal={wanted === '' && follows ? rows.length - 1 : current}
        // Scroll again when the Run ends, because a failure message may then appear above the log and shrink the log's
        // box.
        revealRequest={`${matches.request} ${String(isAfterEnd)}`}
        onScroll={setFollows}
      />
    </>
  );
}
