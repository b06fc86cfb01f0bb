import { useDeferredValue, useMemo, useState, type ReactNode } from 'react';
import { useLog, type Log } from '../api/hooks';
import { useParameter } from '../browser';
import { Rows } from '../parts/rows';
import { Search } from '../parts/search';
import { Empty, Loaded } from '../parts/states';
import { count, toRows, visible } from '../text';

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

/** It follows the end for as long as that is in view, and nothing is being searched for. */
function Lines({ log: { rows: whole, tail } }: { log: Log }): ReactNode {
  const [typed, setTyped] = useParameter('find');
  const wanted = useDeferredValue(typed).toLowerCase();
  const [follows, setFollows] = useState(true);
  const [step, setStep] = useState(0);
  const rows = useMemo(
    () => (tail.length > 0 ? whole.concat(toRows(new TextDecoder().decode(tail))) : whole),
    [whole, tail],
  );
  const matches = useMemo(
    () => (wanted === '' ? [] : rows.flatMap((row, index) => (row.toLowerCase().includes(wanted) ? index : []))),
    [rows, wanted],
  );
  const position = ((step % matches.length) + matches.length) % matches.length;
  const current = matches[position];
  const render = (index: number): ReactNode => (
    <div className={index === current ? 'line current' : 'line'}>
      <span className="number">{index + 1}</span>
      <Marked text={rows[index] ?? ''} wanted={wanted} />
    </div>
  );
  return (
    <>
      <div className="toolbar">
        <Search
          label="Search the log"
          value={typed}
          onChange={(text) => {
            setTyped(text);
            setStep(0);
          }}
          onKeyDown={({ key, shiftKey }) => key === 'Enter' && setStep(step + (shiftKey ? -1 : 1))}
        />
        <button disabled={matches.length < 2} onClick={() => setStep(step - 1)}>
          Previous
        </button>
        <button disabled={matches.length < 2} onClick={() => setStep(step + 1)}>
          Next
        </button>
        <span className="muted" role="status">
          {wanted === ''
            ? count(rows.length, 'line')
            : matches.length === 0
              ? 'No match'
              : `${position + 1} of ${count(matches.length, 'line')}`}
        </span>
      </div>
      <Rows
        label="Log"
        className="card code fill"
        count={rows.length}
        rowHeight={20}
        render={render}
        reveal={wanted === '' && follows ? rows.length - 1 : current}
        onScroll={setFollows}
      />
    </>
  );
}

function Marked({ text, wanted }: { text: string; wanted: string }): ReactNode {
  const start = wanted === '' ? -1 : text.toLowerCase().indexOf(wanted);
  if (start < 0) return visible(text);
  const end = start + wanted.length;
  return (
    <>
      {visible(text.slice(0, start))}
      <mark>{visible(text.slice(start, end))}</mark>
      {visible(text.slice(end))}
    </>
  );
}
