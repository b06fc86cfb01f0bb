import type { UseQueryResult } from '@tanstack/react-query';
import { useEffect, useState, type ReactNode } from 'react';
import { ApiError } from '../api/client';
import { isOutage } from '../api/hooks';
import { OVERDUE_MS, useOutage } from '../api/live';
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
  children: (data: T) => ReactNode;
}

/**
 * Renders a query's data, or else its loading or error state. During an outage, the last data stays on screen below a
 * warning.
 */
export function Loaded<T>({ query, children }: LoadedProps<T>): ReactNode {
  const { data, error, failureReason, isFetching, dataUpdatedAt } = query;
  const isOverdue = useOverdue(isFetching, dataUpdatedAt);
  const last = useLastError(error ?? failureReason, data !== undefined);
  // The warning about the stream, at the top of the page, speaks for all queries.
  const isWarned = useOutage() !== undefined;
  const problem = last && { kind: last instanceof ApiError ? last.kind : 'failed', message: last.message };
  if (problem && (data === undefined || !isOutage(problem))) {
    return (
      <Empty title={TITLES[problem.kind]}>
        <Prose text={problem.message} />
      </Empty>
    );
  }
  if (data === undefined) return <Empty title="Loading…" />;
  return (
    <>
      {!isWarned && (problem ? <OutOfDate problem={problem} /> : isOverdue && <NoAnswer since={dataUpdatedAt} />)}
      {children(data)}
    </>
  );
}

export function OutOfDate({ problem }: { problem: Pick<ApiError, 'kind' | 'message'> }): ReactNode {
  return (
    <p className="notice warn" role="alert">
      <strong>{TITLES[problem.kind]}.</strong> What is shown may be out of date. <Prose text={problem.message} />
    </p>
  );
}

export function NoAnswer({ since }: { since: number }): ReactNode {
  return (
    <p className="notice warn" role="alert">
      <strong>No answer.</strong> What is shown is from {new Date(since).toLocaleTimeString()}, and may be out of date.
    </p>
  );
}

/**
 * Returns the query's latest error, even during a retry. React Query clears the error at each retry if the query has no
 * data yet, so without this hook the error message would flicker.
 */
function useLastError(error: Error | null, hasData: boolean): Error | null {
  const [last, setLast] = useState(error);
  const current = error ?? (hasData ? null : last);
  if (current !== last) setLast(current);
  return current;
}

/**
 * True if a request has been pending for five seconds. This lets the page warn of a hanging server long before the
 * request times out.
 */
function useOverdue(isFetching: boolean, answeredAt: number): boolean {
  const [overdueAfter, setOverdueAfter] = useState<number>();
  useEffect(() => {
    const timer = isFetching ? setTimeout(() => setOverdueAfter(answeredAt), OVERDUE_MS) : undefined;
    return () => clearTimeout(timer);
  }, [isFetching, answeredAt]);
  return overdueAfter === answeredAt;
}
