import { isFinal, type PullRequest, type Run, type RunnerPool, type Stack, type StackSet } from '@terrapulse/api';
import { sanitize } from '../io/terminal';
import type { Connection } from './connection';

type Shown = Stack | StackSet | Run | RunnerPool | PullRequest;

/**
 * Prints a warning if one of `objects` shows a Run in progress while no `terrapulse serve` is running to update its
 * status.
 */
export function warnIfNotServing(connection: Connection, objects: Shown[]): void {
  if (!objects.some(showsWork) || connection.isServing?.() !== false) return;
  const warning = `No \`terrapulse serve\` is running for ${connection.description}, so this status is not updated, and nothing that you ask for happens, until you start one.`;
  console.error(`terrapulse: ${sanitize(warning)}`);
}

function showsWork(object: Shown): boolean {
  if (object.kind === 'RunnerPool' || object.kind === 'StackSet') return false;
  if (object.kind === 'PullRequest') return object.status?.phase === 'Planning' || object.status?.phase === 'Merged';
  const phase = object.kind === 'Run' ? object.status?.phase : object.status?.lastRun?.phase;
  return phase !== undefined && phase !== 'AwaitingApproval' && !isFinal(phase);
}
