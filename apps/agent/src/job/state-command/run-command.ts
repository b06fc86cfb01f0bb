import { noChanges } from '@terrapulse/engine';
import { Planned, Slot, type StateCommand } from '@terrapulse/protocol';
import type { JobContext } from '../job-context';
import { prepare } from '../prepare/prepare';
import { repairBackend } from '../repair/restore-state';
import { learnSecretsOfState } from '../secrets/learn-secrets';
import { pullState } from '../state/read-state';
import { listResources, refusal, showResource } from './engine-commands';
import { planEdit } from './plan-edit';

/** The plan job of a command on the state. It writes nothing to the state, and so needs no lock. */
export async function runStateCommand(context: JobContext, command: StateCommand): Promise<Planned> {
  const { name, addresses } = command;
  const setup = await prepare(context, false);
  if (!setup.managed) await repairBackend(context);
  const state = setup.managed ? setup.initial : await pullState(context, 'init');
  await learnSecretsOfState(context, state);
  context.enter('plan');
  context.log(`$ ${context.engine.name} ${name === 'import' ? '' : 'state '}${[name, ...addresses].join(' ')}`);
  if (!state && name !== 'import' && addresses.length > 0)
    throw refusal(`The Stack has no state yet, so it has no ${addresses[0] ?? ''}.`);
  if (name !== 'list' && name !== 'show') return planEdit(context, command, { state, managed: setup.managed });
  const read = (): Promise<string> =>
    name === 'show' ? showResource(context, addresses[0] ?? '') : listResources(context, addresses);
  await context.upload(Slot.READABLE_PLAN, Buffer.from(state ? await read() : ''));
  return Planned.fromPartial({ hasChanges: false, changes: noChanges() });
}
