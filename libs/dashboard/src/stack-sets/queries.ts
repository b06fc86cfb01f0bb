import { STACK_SETS } from '@terrapulse/api';
import type { Reader } from '../objects/reader';
import { listRows } from '../objects/status-rows';
import type { Rows, StackSetRow } from '../views';

export function stackSetsView(reader: Reader): Promise<Rows<StackSetRow>> {
  return listRows(reader, STACK_SETS, ({ status }) => {
    const { revision, stacks, problems = [], warnings = [] } = status ?? {};
    return { revision, stacks, problems, warnings };
  });
}
