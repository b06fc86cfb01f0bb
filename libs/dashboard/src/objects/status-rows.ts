import { findCondition, keyOf, type Notifier, type Policy, type ResourceType, type StackSet } from '@terrapulse/api';
import { explainMissingCrd } from '../problem';
import type { Rows, StatusRow } from '../views';
import type { Reader } from './reader';

/** Lists a kind whose status is a Ready condition and a failure. Those that are not Ready come first. */
export async function listRows<T extends Policy | Notifier | StackSet, Details>(
  reader: Reader,
  type: ResourceType<T>,
  detailsOf: (object: T) => Details,
): Promise<Rows<StatusRow & Details>> {
  const { objects, namespace } = await reader.list(type).catch(explainMissingCrd(type));
  const rows = objects.map((object) => ({ ...statusRow(object), ...detailsOf(object) }));
  const rank = ({ isReady }: StatusRow): number => (isReady === false ? 0 : 1);
  return { rows: rows.sort((a, b) => rank(a) - rank(b) || keyOf(a).localeCompare(keyOf(b))), namespace };
}

function statusRow({ metadata: { namespace, name, generation }, status }: Policy | Notifier | StackSet): StatusRow {
  const ready = status?.observedGeneration === generation ? findCondition(status, 'Ready') : undefined;
  const isReady = ready && ready.status !== 'Unknown' ? ready.status === 'True' : undefined;
  return { namespace, name, isReady, message: ready?.message, failure: status?.failure };
}
