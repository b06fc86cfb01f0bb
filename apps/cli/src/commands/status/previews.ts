import { connect } from '../../connection/connect';
import type { ConnectionFlags } from '../../connection/connection';
import { warnIfNotServing } from '../../connection/not-serving-warning';
import { describePullRequest } from '../../format/pull-request';
import { print } from '../../io/terminal';
import { findPullRequest } from '../../objects/pull-requests';
import { get } from './get';

export async function previews(
  wanted: string | undefined,
  flags: ConnectionFlags & { allNamespaces?: boolean },
): Promise<number> {
  if (wanted === undefined) return get('pullrequests', undefined, flags);
  if (flags.allNamespaces) throw new Error('A number or a name cannot be combined with --all-namespaces.');
  const connection = await connect(flags);
  const request = await findPullRequest(connection, wanted);
  print(describePullRequest(request, connection));
  warnIfNotServing(connection, [request]);
  return 0;
}
