import type { ReactNode } from 'react';
import { Prose } from './prose';

/** Lists the ways in which a plan differs from the preview that was reviewed. */
export function Differences({ lines = [] }: { lines?: string[] }): ReactNode {
  if (lines.length === 0) return null;
  return (
    <ul className="differences" tabIndex={0} aria-label="Differences from the preview">
      {lines.map((line, index) => (
        <li key={index}>
          <Prose text={line} />
        </li>
      ))}
    </ul>
  );
}
