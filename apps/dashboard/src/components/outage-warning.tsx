import type { ReactNode } from 'react';
import { useOutage } from '../api/live';
import { NoAnswer, OutOfDate } from './loading';

/** Says so if the page is not being told of changes. */
export function OutageWarning(): ReactNode {
  const outage = useOutage();
  if (outage?.type === 'silent') return <NoAnswer since={outage.since} />;
  // A page that has not been let in shows nothing that could be out of date.
  return outage && outage.problem.kind !== 'unauthorized' && <OutOfDate problem={outage.problem} />;
}
