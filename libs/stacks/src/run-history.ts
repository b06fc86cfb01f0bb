import { isCleanedUp, STORED_BYTES_ANNOTATION, type Run } from '@terrapulse/api';

/** How many ended Runs a Stack keeps, with their logs and readable plans. */
const RUN_HISTORY = 10;

/**
 * The ended Runs that there is no room for, by count or by bytes. The newest always stays. Of the drift checks that made
 * no plan only the last does, so that they never push out a Run that changed something.
 */
export function surplusRuns(runs: Run[], newest: string | undefined, budgetBytes: number): Run[] {
  const ended = runs.filter(isCleanedUp).sort((a, b) => orderOf(b).localeCompare(orderOf(a), 'en', { numeric: true }));
  const emptyChecks = ended.filter(({ status }) => status?.trigger === 'Drift' && !status.plan).slice(1);
  let bytes = 0;
  const oldest = ended
    .filter((run) => !emptyChecks.includes(run))
    .filter(({ metadata }, index) => {
      bytes += Number(metadata.annotations?.[STORED_BYTES_ANNOTATION]) || 0;
      return index >= RUN_HISTORY || bytes > budgetBytes;
    });
  return [...emptyChecks, ...oldest].filter(({ metadata }) => metadata.name !== newest);
}

const orderOf = ({ metadata, status }: Run): string => `${status?.finishedAt ?? ''} ${metadata.name}`;
