import { isFinal, keyOf, RUNS, stackOf, STACKS, waitsForPerson, type Ref, type Run } from '@terrapulse/api';
import { Cache } from '@terrapulse/controller';
import { messageOf } from '@terrapulse/text';
import { withConnectionFlags } from '../connection/suggested-commands';
import { describeFailure, paint, sanitize, print } from '../io/terminal';
import type { Connection } from '../connection/connection';
import { runLines } from './run-lines';

/** How long a command waits before it tells the user that nothing has happened yet. */
export const REMIND_AFTER_MS = 3000;

/**
 * Prints a Run's progress until the Run ends or waits for approval. `shown` is an earlier version of the Run, whose
 * progress is not printed again. The exit code is 0 if the Run succeeded, 2 if it waits for approval, and otherwise 1.
 * With `isQuiet`, only delays and failures are printed, and to standard error.
 */
export async function followRun(
  connection: Connection,
  ref: Ref,
  shown?: Run,
  { isQuiet = false } = {},
): Promise<{ run: Run; exitCode: number }> {
  const { store } = connection;
  // List the Runs once, to fail immediately if the user may not list them. The watch below would retry forever.
  await store.list(RUNS, { namespace: ref.namespace, metadataOnly: true });
  const asked = await store.get(RUNS, ref);
  const stack = asked && (await store.get(STACKS, stackOf(asked)));
  const write = isQuiet ? console.error : print;
  const say = (lines: string[]): void => lines.forEach((line) => write(withConnectionFlags(line, connection)));
  const runs = new Cache({
    store,
    type: RUNS,
    namespace: ref.namespace,
    onError: (error) => say([paint('yellow', sanitize(messageOf(error)))]),
  });
  const stopping = new AbortController();
  let before = shown?.status;
  const reminder = setTimeout(() => {
    if (!before) say([`No control plane has answered yet (${connection.description}).`]);
    else if (!before.target || before.phase === 'AwaitingApproval') say([sanitize(before.message)]);
  }, REMIND_AFTER_MS);
  try {
    return await new Promise((resolve, reject) => {
      const gone = (): void => reject(new Error(`Run ${keyOf(ref)} has been deleted.`));
      runs.onChange(({ object: run, deleted }) => {
        const { metadata, status } = run;
        if (metadata.name !== ref.name) return;
        if (deleted) gone();
        if (deleted || !status) return;
        if (!isQuiet) say(runLines(ref.name, before, status));
        if (status.failure && status.failure.message !== before?.failure?.message) say(describeFailure(status.failure));
        before = status;
        if (isFinal(status.phase)) resolve({ run, exitCode: status.phase === 'Succeeded' ? 0 : 1 });
        else if (status.failure?.reason === 'PolicyFailed') resolve({ run, exitCode: 1 });
        else if (waitsForPerson(run, stack) || status.plan?.window) {
          say([
            `${paint('yellow', status.plan?.window ? 'AwaitingWindow' : 'AwaitingApproval')}: ${sanitize(status.message)}`,
          ]);
          resolve({ run, exitCode: 2 });
        }
      });
      runs.start(stopping.signal).then(() => runs.get(ref) ?? gone(), reject);
    });
  } finally {
    clearTimeout(reminder);
    stopping.abort();
  }
}
