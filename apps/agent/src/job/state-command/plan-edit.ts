import { randomUUID } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  addressesIn,
  isEncryptedState,
  noChanges,
  readCompleteState,
  summariseState,
  withScratchBackend,
} from '@terrapulse/engine';
import { Planned, Slot, type StateCommand } from '@terrapulse/protocol';
import type { JobContext } from '../job-context';
import { packPlan } from '../plan/plan';
import { storePolicyInput } from '../plan/policy-input';
import { pushAsItIs, readBackend } from '../repair/backend-state';
import { explainStateCommand } from '../repair/requests';
import { stateFileOf } from '../state/state-files';
import { editResources, refusal, showResource } from './engine-commands';
import { saveEdit, type SavedEdit } from './saved-edit';

interface Found {
  /** The Stack's state. From a module's own backend, it is always in plain text. */
  state: Buffer | undefined;
  managed: boolean;
}

interface Edited extends Omit<SavedEdit, 'base'> {
  removed: string[];
  added: string[];
  /** The attributes of the imported resource. */
  imported: string | undefined;
}

const HEADINGS: Record<string, string> = {
  mv: 'This edit changes addresses in the state.',
  rm: 'This edit removes resources from the state. They go on existing, and the Stack no longer manages them.',
  import: 'This edit adds an existing resource to the state.',
};

/**
 * Has the engine edit a local copy of the state, and uploads the result in place of a plan. What a person approves is
 * then exactly what is written, and the edit needs no right to write until then.
 */
export async function planEdit(context: JobContext, command: StateCommand, found: Found): Promise<Planned> {
  const { before, after, removed, added, imported } = await (found.managed ? editManaged : editOwn)(
    context,
    command,
    found.state,
  );
  const { lineage, serial } = summariseState(found.state);
  await saveEdit(context.workspace, { base: { lineage, serial }, before, after });
  const lines = [...removed.map((address) => `  - ${address}`), ...added.map((address) => `  + ${address}`)];
  const heading = `${HEADINGS[command.name] ?? ''} No real resource is created, changed or destroyed.`;
  const text = [heading, lines.map(context.maskAddress).join('\n'), imported].filter(Boolean).join('\n\n');
  // The edit may remove the only place where the state marks a value as sensitive, while copies of it stay.
  if (context.secrets.knowsState) await context.storeMasks();
  await context.upload(Slot.PLAN, await packPlan(context, undefined));
  await context.upload(Slot.READABLE_PLAN, Buffer.from(`${text}\n`));
  const action = command.name === 'mv' ? 'move' : 'forget';
  await storePolicyInput(
    context,
    removed.map((address, index) => ({ address, action, to: added[index] })),
  );
  const counts = command.name === 'mv' ? { move: added.length } : { forget: removed.length, import: added.length };
  return Planned.fromPartial({ hasChanges: true, changes: { ...noChanges(), ...counts } });
}

/** With Managed state, the engine's state file is a copy already. It is put back, for an apply on this runner. */
async function editManaged(context: JobContext, command: StateCommand, state: Buffer | undefined): Promise<Edited> {
  const file = stateFileOf(context);
  try {
    return { ...(await editFile(context, command, file)), before: state };
  } finally {
    await (state ? writeFile(file, state) : rm(file, { force: true }));
  }
}

function editOwn(context: JobContext, command: StateCommand, state: Buffer | undefined): Promise<Edited> {
  return withScratchBackend(context.engine, join(context.workspace.root, 'edit'), async (file) => {
    // The engine makes the copy, because only it can encrypt it. That also proves that the engine uses the scratch
    // backend, before it is given an edit that nobody has approved.
    const pushed = await pushAsItIs(context, state ?? JSON.stringify({ version: 4, serial: 0, lineage: randomUUID() }));
    if (pushed.code !== 0) throw explainStateCommand(context, pushed);
    const copy = await readCompleteState(file);
    if (!copy) throw notOnTheCopy();
    return { ...(await editFile(context, command, file)), before: state && isEncryptedState(copy) ? copy : state };
  });
}

async function editFile(context: JobContext, command: StateCommand, file: string): Promise<Omit<Edited, 'before'>> {
  const addresses = async (): Promise<Set<string>> => {
    const state = await readCompleteState(file);
    return addressesIn(state && isEncryptedState(state) ? await readBackend(context) : state);
  };
  const was = await addresses();
  await editResources(context, command);
  const [after, is] = [await readCompleteState(file), await addresses()];
  if (!after) throw notOnTheCopy();
  const [removed, added] = [[...was].filter((one) => !is.has(one)), [...is].filter((one) => !was.has(one))];
  if (removed.length + added.length === 0)
    throw refusal(`The command changes nothing in the state: ${command.addresses.join(', ')} has no instance.`);
  const imported = command.name === 'import' ? await showResource(context, command.addresses[0] ?? '') : undefined;
  return { after, removed, added, imported };
}

function notOnTheCopy(): Error {
  return refusal(
    'The engine did not use the copy of the state that it was given. A hook or a wrapper may choose its backend.',
  );
}
