import { useMemo, useState, type KeyboardEvent, type ReactNode } from 'react';
import { visible } from '../text';

export interface Matches {
  count: number;
  /** Which of the matching rows is the current one, from 0. */
  position: number;
  /** That row's index among all rows. */
  current: number | undefined;
  /** Changes whenever the user asks for a match, even for the same one again. */
  request: string;
  step: (by: number) => void;
  /** For the search box: Enter goes to the next match, and Shift+Enter to the one before. */
  onKeyDown: (event: KeyboardEvent) => void;
}

/** The rows that contain `wanted`, which is in lower case. A new search starts at the first. */
export function useMatches(rows: string[], wanted: string): Matches {
  const [moved, setMoved] = useState({ wanted, steps: 0 });
  if (moved.wanted !== wanted) setMoved({ wanted, steps: 0 });
  const matches = useMemo(
    () => (wanted === '' ? [] : rows.flatMap((row, index) => (row.toLowerCase().includes(wanted) ? index : []))),
    [rows, wanted],
  );
  const count = matches.length;
  const position = ((moved.steps % count) + count) % count;
  const step = (by: number): void => setMoved({ wanted, steps: moved.steps + by });
  return {
    count,
    position,
    current: matches[position],
    request: `${moved.steps} ${wanted}`,
    step,
    onKeyDown: ({ key, shiftKey }) => {
      if (key === 'Enter') step(shiftKey ? -1 : 1);
    },
  };
}

export function MatchButtons({ matches: { count, step } }: { matches: Matches }): ReactNode {
  return (
    <>
      <button disabled={count < 2} onClick={() => step(-1)}>
        Previous
      </button>
      <button disabled={count < 2} onClick={() => step(1)}>
        Next
      </button>
    </>
  );
}

export function Marked({ text, wanted }: { text: string; wanted: string }): ReactNode {
  const start = wanted === '' ? -1 : text.toLowerCase().indexOf(wanted);
  if (start < 0) return <span>{visible(text)}</span>;
  const end = start + wanted.length;
  return (
    <span>
      {visible(text.slice(0, start))}
      <mark>{visible(text.slice(start, end))}</mark>
      {visible(text.slice(end))}
    </span>
  );
}
