import { describeChanges, keyOf, type Run } from '@terrapulse/api';
import { withConnectionFlags } from '../connection/suggested-commands';
import { paint, sanitize } from '../io/terminal';
import { readableFilesOf } from '../objects/lookup';
import type { Connection } from '../connection/connection';
import { verdictLines } from './findings';
import { previewNote } from './previews';
import { recoveryLines } from './recovery';

/**
 * Returns a Run's plan as text, followed by a summary line. Throws if there is no plan to show. A Run of `terrapulse
 * recover` imports the resources that a killed apply left out of the state, so for such a Run the text also says which
 * of those resources can be imported.
 */
export async function describePlan(connection: Connection, run: Run): Promise<string> {
  const { metadata, status } = run;
  const recovery = recoveryLines(run).join('\n');
  if (recovery && !status?.plan) return withConnectionFlags(recovery, connection);
  if (status?.phase === 'Succeeded' && !status.plan) return `Run ${keyOf(metadata)} found no changes.`;
  if (!status?.plan)
    throw new Error(
      `Run ${keyOf(metadata)} has no plan: it is ${status?.phase ?? 'Queued'}. ${status?.message ?? ''}`.trim(),
    );
  const text = await readableFilesOf(connection).getPlan(run);
  if (text === undefined) throw new Error(`The readable copy of plan ${status.plan.id} has been deleted.`);
  const summary = `${status.plan.id} of Run ${keyOf(metadata)} (${status.phase}): ${describeChanges(status.plan.changes)}`;
  const note = withConnectionFlags(previewNote(run) ?? recovery, connection);
  return [sanitize(text).trim(), note, sanitize(verdictLines(status.policy).join('\n')), paint('bold', summary)]
    .filter(Boolean)
    .join('\n\n');
}
