import { setTimeout as delay } from 'node:timers/promises';
import { createOneOff } from '@terrapulse/actions';
import { findCondition, isFinal, keyOf, STACKS, type Stack } from '@terrapulse/api';
import { MANAGED_BACKEND } from '@terrapulse/failures';
import { commandFor, formatDuration } from '@terrapulse/text';
import { withConnectionFlags } from '../../connection/suggested-commands';
import { sanitize, print, requireConsent } from '../../io/terminal';
import { findState, type StateContext } from '../../objects/find-state';
import { REMIND_AFTER_MS } from '../../progress/follow-run';
import type { ConnectionFlags } from '../../connection/connection';

type Flags = ConnectionFlags & { yes?: boolean; id?: string; wait?: boolean };

const POLL_MS = 250;
/**
 * If the state is in the module's own backend, an unlock or restore is carried out by a Run, and the command waits for
 * that Run. The command gives up once the Stack has had no active Run for this long, because then either no control
 * plane is running or the Stack cannot start a Run.
 */
const IDLE_LIMIT_MS = 30_000;
/** The longest wait for the control plane to show an unlock or a restore in the Stack's status. */
const STATUS_LAG_MS = 3000;

export async function unlock(name: string, flags: Flags): Promise<number> {
  const context = await findState(name, flags);
  const { fullName, stack, connection, object } = context;
  const { failure, lastRun } = object?.status ?? {};
  const managed = context.backend === MANAGED_BACKEND;
  const isLockedOut = failure?.reason === 'StateLocked';
  if (flags.id === undefined && isLockedOut && lastRun?.phase === 'Applying')
    throw new Error(
      sanitize(withConnectionFlags(`${failure.message} Nothing was released. ${failure.hint}`, connection)),
    );
  await requireConsent(`Is the holder of the lock of ${fullName} gone for certain?`, flags.yes);
  const replan = isLockedOut && isFinal(lastRun?.phase);
  const unlocked = await (await context.edits()).unlock({ id: flags.id, managed, replan });
  if (unlocked.result === 'requested') return awaitRunner(context, unlocked.requestId, 'unlock', flags);
  if (unlocked.result === 'foreign') {
    const { id, who, since } = unlocked.holder;
    const command = withConnectionFlags(commandFor('state unlock', stack, `--id ${id}`), connection);
    throw new Error(
      `The lock is held by ${who}${since ? ` since ${since}` : ''}, so it was not released. If they are gone for certain, run ${command}.`,
    );
  }
  if (unlocked.result === 'free' && !context.known)
    throw new Error(`There is no ${fullName}, and no lock of that name.`);
  await awaitStatus(context, 'unlock');
  print(
    unlocked.result === 'released' ? `Released the lock of ${fullName}.` : `The state of ${fullName} is not locked.`,
  );
  return 0;
}

export async function restore(name: string, wanted: string | undefined, flags: Flags): Promise<number> {
  const context = await findState(name, flags);
  const { fullName, stack, connection, states } = context;
  const id = wanted ?? (await states.ledgers.read(stack)).unwritten?.version;
  const version = (await context.versions()).find((one) => one.id === id && one.kind === 'aside');
  if (!version) {
    const what = id === undefined ? 'no state that waits to be put back' : `no version ${id} of kind aside`;
    const history = withConnectionFlags(commandFor('state history', stack), connection);
    throw new Error(`${fullName} has ${what}. ${history} lists the versions that are kept.`);
  }
  await requireConsent(
    `Make version ${version.id}, from ${sanitize(version.origin)}, the state of ${fullName}?`,
    flags.yes,
  );
  const restored = await (await context.edits()).restore(version, context.backend === MANAGED_BACKEND);
  if (restored.result === 'requested') return awaitRunner(context, restored.requestId, 'restore', flags);
  if (restored.result === 'refused') throw new Error(sanitize(withConnectionFlags(restored.message, connection)));
  await awaitStatus(context, 'restore');
  print(`Restored version ${version.id} as the state of ${fullName}. A plan with changes now waits for a person.`);
  return 0;
}

/**
 * Waits until a runner has carried out an unlock or restore request, and prints the outcome. Returns the exit code,
 * which is 2 if no Run starts.
 */
async function awaitRunner(context: StateContext, requestId: string, verb: string, flags: Flags): Promise<number> {
  const { fullName, stack, connection, states, object } = context;
  const say = (text: string): void => print(sanitize(withConnectionFlags(text, connection)));
  if (!object) {
    say(
      `Only a runner can reach the module's own backend, and there is no ${fullName}. Its first Run will ${verb} it.`,
    );
    return 2;
  }
  say(`Asked a runner of ${fullName} to ${verb} the state in the module's own backend.`);
  // The Stack's next Run carries out the request. But a Stack starts no Run while it is suspended or waiting for other
  // Stacks, so in those cases create a Run here.
  if ((object.spec.suspend === true || object.status?.waitingFor) && !object.metadata.deletionTimestamp) {
    const { metadata } = await createOneOff(connection.store, stack.namespace, { stack: stack.name, planOnly: true });
    say(`Created Run ${keyOf(metadata)} for that. It only plans.`);
  }
  if (flags.wait === false) return 0;
  const askedAt = Date.now();
  let [activeAt, hasReminded] = [askedAt, false];
  for (;;) {
    const { request } = await states.ledgers.read(stack);
    if (request?.id !== requestId) throw new Error('A later request has taken the place of this one.');
    if (request.outcome?.succeeded === false)
      throw new Error(sanitize(withConnectionFlags(request.outcome.message, connection)));
    if (request.outcome) {
      await awaitStatus(context, verb);
      say(request.outcome.message);
      return 0;
    }
    const current = await connection.store.get(STACKS, stack);
    const { name, phase } = current?.status?.lastRun ?? {};
    if (phase && !isFinal(phase)) activeAt = Date.now();
    if (Date.now() - activeAt >= IDLE_LIMIT_MS) {
      say(`No Run has started in ${formatDuration(IDLE_LIMIT_MS)}. The next one carries this out. ${whyIdle(current)}`);
      return 2;
    }
    if (!hasReminded && Date.now() - askedAt >= REMIND_AFTER_MS) {
      say(phase && !isFinal(phase) ? `Waiting for Run ${name ?? ''}.` : 'Waiting for a Run to start.');
      hasReminded = true;
    }
    await delay(POLL_MS);
  }
}

function whyIdle(stack: Stack | undefined): string {
  if (!stack) return 'The Stack has been deleted.';
  const message = stack.status?.blocked ? findCondition(stack.status, 'Ready')?.message : undefined;
  return message ?? 'Check that a control plane runs, with `terrapulse doctor`.';
}

/**
 * Waits briefly until the Stack's status stops suggesting `terrapulse state <verb>`. Otherwise an immediate `terrapulse
 * why` would recommend the command that the user has just run.
 */
async function awaitStatus({ connection, stack, object }: StateContext, verb: string): Promise<void> {
  const deadline = Date.now() + STATUS_LAG_MS;
  while (object && Date.now() < deadline) {
    const hint = (await connection.store.get(STACKS, stack))?.status?.failure?.hint;
    if (!hint?.includes(`terrapulse state ${verb}`)) return;
    await delay(POLL_MS);
  }
}
