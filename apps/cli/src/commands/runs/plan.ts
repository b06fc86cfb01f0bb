import { connect } from '../../connection/connect';
import { describePlan } from '../../format/plan';
import { print } from '../../io/terminal';
import { findRunOrPreview } from '../../objects/pull-requests';
import type { ConnectionFlags } from '../../connection/connection';

export async function plan(name: string, flags: ConnectionFlags & { pr?: string }): Promise<number> {
  const connection = await connect(flags);
  print(await describePlan(connection, await findRunOrPreview(connection, name, flags.pr)));
  return 0;
}
