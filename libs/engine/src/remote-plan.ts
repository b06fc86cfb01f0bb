import { readFile, stat } from 'node:fs/promises';
import type { EngineEvent } from './events';
import { parsePrinted } from './printed-json';

/** What `show -json` prints of a plan, as far as we read it. */
interface JsonPlan {
  format_version?: string;
  resource_changes?: {
    address: string;
    previous_address?: string;
    change: { actions: string[]; importing?: object };
  }[];
  output_changes?: Record<string, { actions: string[] }>;
}

export const UNCOUNTED_PLAN = 'The changes of the remote plan could not be read';

/** It holds only a run's id and a host. */
const MAX_BOOKMARK_BYTES = 4096;

/** The names that `plan -json` has for the actions of `show -json`. */
const ACTIONS: Record<string, string> = {
  'no-op': 'noop',
  create: 'create',
  read: 'read',
  update: 'update',
  delete: 'delete',
  forget: 'remove',
};

/** Whether the plan was made by a `cloud` workspace that executes remotely. Its file then only points at a run there. */
export async function isRemotePlan(planFile: string): Promise<boolean> {
  if ((await stat(planFile)).size > MAX_BOOKMARK_BYTES) return false;
  return /^\s*\{.*"remote_plan_format"/s.test(await readFile(planFile, 'utf8'));
}

/** The events that a plan on this machine would have sent, or nothing if `output` holds no plan. */
export function eventsOfPlan(output: string): EngineEvent[] | undefined {
  const plan = parsePrinted(output) as JsonPlan | undefined;
  if (plan?.format_version?.startsWith('1.') !== true) return undefined;
  const planned = (plan.resource_changes ?? []).flatMap(({ address, previous_address, change }): EngineEvent[] => {
    // Two actions are a replacement. One that we do not know counts as such too, so that a person is asked.
    const own = ACTIONS[change.actions.join()] ?? 'replace';
    const action = own === 'noop' && (previous_address ?? address) !== address ? 'move' : own;
    const importing = change.importing !== undefined;
    return action === 'noop' && !importing ? [] : [{ type: 'planned', address, action, importing }];
  });
  const outputs = Object.values(plan.output_changes ?? {}).filter(({ actions }) => actions.join() !== 'no-op');
  return [...planned, { type: 'outputs', changed: outputs.length }];
}
