import type { UseQueryResult } from '@tanstack/react-query';
import type { Problem } from '@terrapulse/dashboard/views';
import { useState, type ReactNode } from 'react';
import { ApiError } from '../api/client';
import { Prose } from './prose';

const TITLES: Record<ApiError['kind'], string> = {
  unauthorized: 'This browser has not been let in',
  forbidden: 'You may not see this',
  missing: 'Not found',
  unavailable: 'The cluster is not answering',
  disconnected: 'Disconnected',
  failed: 'The dashboard ran into an error',
  refused: 'That did not work',
};

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty" role="status">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

interface LoadedProps<T> {
  query: UseQueryResult<T>;
  /** Why data that did arrive may be out of date. */
  trouble?: Problem;
  children: (data: T) => ReactNode;
}

/** What was last known stays in view while the server is out of reach, and says so. */
export function Loaded<T>({ query: { data, error, failureReason }, trouble, children }: LoadedProps<T>): ReactNode {
  const last = useLastError(error ?? failureReason, data !== undefined);
  const problem = last ? { kind: last instanceof ApiError ? last.kind : 'failed', message: last.message } : trouble;
  const isOutage = problem !== undefined && ['disconnected', 'unavailable', 'failed'].includes(problem.kind);
  if (problem && (data === undefined || (last && !isOutage))) {
    return (
      <Empty title={TITLES[problem.kind]}>
        <Prose text={problem.message} />
      </Empty>
    );
  }
  if (data === undefined) return <Empty title="Loading…" />;
  return (
    <>
      {problem && (
        <p className="notice warn" role="alert">
          <strong>{TITLES[problem.kind]}.</strong> What is shown may be out of date. <Prose text={problem.message} />
        </p>
      )}
      {children(data)}
    </>
  );
}

/** A query that has no data forgets its error at each new attempt, which would make the page flicker. */
function useLastError(error: Error | null, hasData: boolean): Error | null {
  const [last, setLast] = useState(error);
  const current = error ?? (hasData ? null : last);
  if (current !== last) setLast(current);
  return current;
}
