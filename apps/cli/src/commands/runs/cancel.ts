import { requestCancel } from '@terrapulse/actions';
import { hasBegunApply, isFinal, isPreview, keyOf, RUNS, type Ref, type Run } from '@terrapulse/api';
import { messageOf } from '@terrapulse/text';
import {
  describeScope,
  namespaceOf,
  requireNameOrSelector,
  selectRuns,
  selectStacks,
  type SelectorFlags,
} from '../../args/selector';
import { connect } from '../../connection/connect';
import { warnIfNotServing } from '../../connection/not-serving-warning';
import { print, requireConsent, sanitize, table } from '../../io/terminal';
import { findRun } from '../../objects/lookup';
import { fullNameOf, type Connection, type ConnectionFlags } from '../../connection/connection';

type CancelFlags = ConnectionFlags & SelectorFlags & { yes?: boolean };

export async function cancel(name: string | undefined, flags: CancelFlags): Promise<number> {
  requireNameOrSelector(name, flags, 'a Run or a Stack');
  const connection = await connect(flags);
  if (name === undefined) return cancelSelected(connection, flags);
  const { metadata, status } = await findRun(connection, name);
  if (!isFinal(status?.phase)) await requireConsent(`Cancel ${fullNameOf(connection, 'Run', metadata)}?`, flags.yes);
  const { run, message } = await cancelOne(connection, metadata);
  if (!run) throw new Error(message);
  print(message);
  warnIfNotServing(connection, [run]);
  return 0;
}

async function cancelSelected(connection: Connection, flags: CancelFlags): Promise<number> {
  const all = await connection.store.list(RUNS, { namespace: namespaceOf(connection, flags) });
  // A preview changes nothing, and cancelling it would fail the check of someone's pull request.
  const unfinished = all.filter((run) => !isFinal(run.status?.phase) && !isPreview(run));
  const runs = await selectRuns(connection, unfinished, flags);
  if (runs.length === 0) {
    // Idle Stacks are no error, but a selector that matches no Stack is.
    await selectStacks(connection, flags);
    print(`No selected Stack ${describeScope(connection, flags)} has a Run to cancel.`);
    return 0;
  }
  print(table([['RUN', 'PHASE'], ...runs.map(({ metadata, status }) => [keyOf(metadata), status?.phase ?? ''])]));
  const count = runs.length === 1 ? 'this Run' : `these ${runs.length} Runs`;
  await requireConsent(`Cancel ${count} (${connection.description})?`, flags.yes);
  let failed = 0;
  for (const { metadata } of runs) {
    try {
      print((await cancelOne(connection, metadata)).message);
    } catch (error) {
      // The user may be allowed to cancel in only some namespaces, and the other Runs should still stop.
      failed++;
      console.error(sanitize(`Run ${keyOf(metadata)} was not cancelled: ${messageOf(error)}`));
    }
  }
  warnIfNotServing(connection, runs);
  if (failed > 0) throw new Error(`${failed} of ${runs.length} Runs could not be cancelled.`);
  return 0;
}

/** Cancels a Run, and says what happened. `run` is unset if the Run had already ended. */
async function cancelOne(connection: Connection, ref: Ref): Promise<{ run?: Run; message: string }> {
  const fullName = fullNameOf(connection, 'Run', ref);
  const run = await requestCancel(connection.store, ref);
  if (!run || isFinal(run.status?.phase))
    return { message: `${fullName} has already ended: ${run?.status?.phase ?? 'it was deleted'}.` };
  const applying = ' It ends once its agent has stopped the engine, which saves its state first.';
  return { run, message: `Cancelled ${fullName}.${hasBegunApply(run.status) ? applying : ''}` };
}
