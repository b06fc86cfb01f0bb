import { requestRetry } from '@terrapulse/actions';
import { STACKS } from '@terrapulse/api';
import { commandFor } from '@terrapulse/text';
import { connect } from '../../connection/connect';
import { withConnectionFlags } from '../../connection/suggested-commands';
import { print } from '../../io/terminal';
import { findObject } from '../../objects/lookup';
import { waitUntilSettled } from '../../progress/follow-stacks';
import { fullNameOf, type ConnectionFlags } from '../../connection/connection';

export async function retry(name: string, flags: ConnectionFlags & { wait?: boolean }): Promise<number> {
  const connection = await connect(flags);
  const { metadata, spec } = await findObject(connection, STACKS, name);
  await requestRetry(connection.store, metadata);
  const when = spec.suspend ? `once ${commandFor('resume', metadata)} has let it run` : 'now';
  const message = `${fullNameOf(connection, 'Stack', metadata)} reads its source again, and plans whatever is left to do ${when}.`;
  print(withConnectionFlags(message, connection));
  return flags.wait ? waitUntilSettled(connection, [metadata]) : 0;
}
