import {
  commandFor,
  describeRecovery,
  isUnresolved,
  recoveryFlags,
  stackOf,
  takesImportId,
  type RecoveryItem,
  type Run,
} from '@terrapulse/api';
import { plain } from './terminal';

/** What a recovery found: each resource, and for those that are not accounted for, the flags that settle them. */
export function recoveryLines(run: Run | undefined): string[] {
  const recovery = run?.status?.recovery;
  if (!run || !recovery) return [];
  const { resources, unresolved } = recovery;
  const open = resources.filter(isUnresolved);
  const unlisted = unresolved - open.length;
  const flags = open.some(takesImportId) ? '--id gives the id to import it by, and --create says' : '--create says';
  return [
    describeRecovery(recovery),
    // What needs an answer comes last, where a terminal stops.
    ...[...resources.filter((item) => !isUnresolved(item)), ...open].flatMap(itemLines),
    ...(unlisted > 0 ? [`  ${unlisted} more are named once these are settled.`] : []),
    ...(open.length > 0
      ? [
          `Run ${commandFor('recover', stackOf(run))} again with those flags: ${flags} that it does not exist, or that you have deleted it.`,
        ]
      : []),
  ].map(plain);
}

function itemLines(item: RecoveryItem): string[] {
  const { address, verdict, id, message = '' } = item;
  const flags = recoveryFlags(item);
  return [
    `  ${address}: ${verdict}${id === undefined ? '' : ` (id ${id})`}${message && `. ${message}`}`,
    ...(flags.length > 0 ? [`    ${flags.join('   or   ')}`] : []),
  ];
}
