import { isFinal } from '@terrapulse/api';
import { sanitize } from '../io/terminal';
import type { Listed } from '../objects/kinds';
import type { Connection } from './connection';

/**
 * Prints a warning if one of `objects` shows a Run in progress while no `terrapulse serve` is running to update its
 * status.
 */
export function warnIfNotServing(connection: Connection, objects: Listed[]): void {
  if (!objects.some(showsWork) || connection.isServing?.() !== false) return;
  const warning = `No \`terrapulse serve\` is running for ${connection.description}, so this status is not updated, and nothing that you ask for happens, until you start one.`;
  console.error(`terrapulse: ${sanitize(warning)}`);
}

function showsWork(object: Listed): boolean {
  if (object.kind === 'PullRequest') return object.status?.phase === 'Planning' || object.status?.phase === 'Merged';
  if (object.kind !== 'Run' && object.kind !== 'Stack') return false;
  const phase = object.kind === 'Run' ? object.status?.phase : object.status?.lastRun?.phase;
  return phase !== undefined && phase !== 'AwaitingApproval' && !isFinal(phase);
}
