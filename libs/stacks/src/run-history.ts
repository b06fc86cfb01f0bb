import { isCleanedUp, runNumber, STORED_BYTES_ANNOTATION, type Run } from '@terrapulse/api';

/** How many ended Runs a Stack keeps, with their logs and readable plans. */
const RUN_HISTORY = 10;

/** The ended Runs that there is no room for, by count or by bytes. The newest always stays. */
export function surplusRuns(runs: Run[], newest: string | undefined, budgetBytes: number): Run[] {
  let bytes = 0;
  return runs
    .filter(isCleanedUp)
    .sort((a, b) => runNumber(b.metadata.name) - runNumber(a.metadata.name))
    .filter(({ metadata }, index) => {
      bytes += Number(metadata.annotations?.[STORED_BYTES_ANNOTATION]) || 0;
      return metadata.name !== newest && (index >= RUN_HISTORY || bytes > budgetBytes);
    });
}
