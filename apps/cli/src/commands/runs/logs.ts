import { StringDecoder } from 'node:string_decoder';
import { setTimeout as delay } from 'node:timers/promises';
import { isFinal, keyOf, RUNS, stackOf, STACKS, waitsForPerson, type Run } from '@terrapulse/api';
import { connect } from '../../connection/connect';
import { sanitize } from '../../io/terminal';
import { readableFilesOf } from '../../objects/lookup';
import { findRunOrPreview } from '../../objects/pull-requests';
import type { ConnectionFlags } from '../../connection/connection';

const POLL_MS = 500;

/** Prints a Run's log. With `follow`, keeps printing until the Run ends or waits for approval. */
export async function logs(name: string, flags: ConnectionFlags & { follow?: boolean; pr?: string }): Promise<number> {
  const connection = await connect(flags);
  let run: Run = await findRunOrPreview(connection, name, flags.pr);
  const files = readableFilesOf(connection);
  const decoder = new StringDecoder('utf8');
  let offset = 0;
  for (;;) {
    for await (const { bytes, next } of files.readLog(run, offset)) {
      process.stdout.write(sanitize(decoder.write(bytes)));
      offset = next;
    }
    if (!flags.follow || isFinal(run.status?.phase)) break;
    if (
      run.status?.phase === 'AwaitingApproval' &&
      waitsForPerson(run, await connection.store.get(STACKS, stackOf(run)))
    )
      break;
    await delay(POLL_MS);
    // Fetch the Run's status before the next read of the log. A Run ends only after its whole log is stored, so if the
    // status says that the Run has ended, that next read gets all the remaining output.
    const current = (await connection.store.get(RUNS, run.metadata)) ?? (await files.archive.find(run.metadata));
    if (!current) break;
    run = current;
  }
  if (offset === 0) console.error(sanitize(`Run ${keyOf(run.metadata)} has no log. ${run.status?.message ?? ''}`));
  return 0;
}
