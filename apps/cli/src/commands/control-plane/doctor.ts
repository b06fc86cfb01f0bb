import { randomBytes } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { findCondition, isCleanedUp, STACKS, stateTargetOf, type Stack } from '@terrapulse/api';
import type { Store } from '@terrapulse/platform';
import { Edits, openStates } from '@terrapulse/state';
import { listRuns } from '@terrapulse/storage';
import { commandFor, messageOf } from '@terrapulse/text';
import { stringify } from 'yaml';
import { connect } from '../../connection/connect';
import { withConnectionFlags } from '../../connection/suggested-commands';
import { paint, sanitize, print, requireConsent } from '../../io/terminal';
import { findObject } from '../../objects/lookup';
import type { Connection, ConnectionFlags } from '../../connection/connection';
import { logs } from '../runs/logs';
import { explain } from '../status/why';

const POLL_MS = 200;
const FIRST_ANSWER_MS = 15_000;
const CLEAN_UP_MS = 30_000;
const MARKS = { ok: paint('green', 'ok     '), failed: paint('red', 'FAILED '), unknown: paint('yellow', 'unknown') };

/**
 * Checks the installation, and then creates a temporary "trial" Stack to test every stage of a Run on a real runner.
 */
export async function doctor(flags: ConnectionFlags & { yes?: boolean; like?: string }): Promise<number> {
  const connection = await connect(flags);
  const say = (result: keyof typeof MARKS, text: string): void => print(`${MARKS[result]} ${sanitize(text)}`);
  print(`Checking namespace ${connection.namespace} (${connection.description})`);
  const installation = await connection.checkInstallation?.();
  for (const { result, text } of installation?.checks ?? []) say(result, withConnectionFlags(text, connection));
  if (installation?.checks.some(({ result }) => result === 'failed')) return 1;

  const runners = flags.like === undefined ? {} : runnersOf(await findObject(connection, STACKS, flags.like));
  await requireConsent('Run a trial Stack there? It makes no real resource, and is removed afterwards.', flags.yes);
  const metadata = { namespace: connection.namespace, name: `terrapulse-doctor-${randomBytes(3).toString('hex')}` };
  const spec = {
    source: { inline: { 'main.tf': 'resource "terraform_data" "trial" {}\n' } },
    approval: { mode: 'Auto' as const },
    ...runners,
  };
  const trial = await connection.store.create(STACKS, { metadata, spec });
  const interrupted = new AbortController();
  process.once('SIGINT', () => interrupted.abort());
  try {
    const stack = await awaitTrialResult(connection, trial, interrupted.signal);
    const ready = findCondition(stack.status, 'Ready')?.status === 'True';
    if (stack.status?.pendingPlan) {
      say('ok', 'A runner made a plan. The apply was not tried, because this namespace requires approval.');
      return 0;
    }
    say(ready ? 'ok' : 'failed', ready ? 'A runner went through every stage.' : 'The trial did not succeed.');
    await printTrial(connection, stack, flags);
    if (stack.status?.failure?.hint.includes('spec.runner') && flags.like === undefined)
      print("\nThe trial has the default runner. To try a Stack's own runners, pass --like STACK.");
    const policies = stack.status?.failure?.reason === 'ConnectionBlocked' ? await installation?.neededPolicies() : [];
    if (policies?.length)
      print(
        `\nApply this to let runners through:\n\n${policies.map((policy) => `---\n${stringify(policy)}`).join('')}`,
      );
    return ready ? 0 : 1;
  } finally {
    await removeTrial(connection.store, trial).catch((error: unknown) =>
      say('unknown', `Could not remove all of the trial: ${messageOf(error)}`),
    );
  }
}

/**
 * Returns the settings that choose a Stack's runners, for its plans and for its applies. The environment and files are
 * left out for both, because they are written for the Stack's own module.
 */
function runnersOf({ spec: { runner, planAs } }: Stack): Pick<Stack['spec'], 'runner' | 'planAs'> {
  if (!planAs) return { runner };
  const { serviceAccountName, pool, podTemplate } = planAs;
  return { runner, planAs: { serviceAccountName, pool, podTemplate } };
}

/**
 * Prints what `terrapulse why` would print for the trial Stack. If that text suggests `terrapulse logs`, the log is
 * printed instead, because the trial Stack is deleted before the user could run the command.
 */
async function printTrial(connection: Connection, trial: Stack, flags: ConnectionFlags): Promise<void> {
  const runs = await listRuns(connection.store, trial.metadata);
  const screen = explain(trial, runs.at(-1), Date.now());
  const failed = runs.find(({ metadata }) => screen.includes(commandFor('logs', metadata)))?.metadata;
  print(
    `\n${withConnectionFlags(failed ? screen.replace(commandFor('logs', failed), 'the log below') : screen, connection)}`,
  );
  if (!failed) return;
  print('');
  await logs(failed.name, flags);
}

/**
 * Waits until the trial Stack is Ready, has a plan to approve, or reports a failure. Any failure ends the wait, even a
 * temporary failure from which the control plane might recover.
 */
async function awaitTrialResult({ store, isLocal }: Connection, trial: Stack, signal: AbortSignal): Promise<Stack> {
  const giveUpAt = Date.now() + FIRST_ANSWER_MS;
  for (let lastMessage = ''; ;) {
    const stack = await store.get(STACKS, trial.metadata);
    if (!stack) throw new Error('Something deleted the trial Stack.');
    const ready = findCondition(stack.status, 'Ready');
    if (ready?.status === 'True' || (stack.status?.failure ?? stack.status?.pendingPlan) || signal.aborted)
      return stack;
    if (ready && Date.now() > giveUpAt && ready.message !== lastMessage)
      print(paint('dim', sanitize((lastMessage = ready.message))));
    if (!ready && Date.now() > giveUpAt) {
      const advice = isLocal ? 'Is `terrapulse serve` running?' : 'Read its log.';
      throw new Error(`No control plane looked at the trial Stack in ${FIRST_ANSWER_MS / 1000}s. ${advice}`);
    }
    await delay(POLL_MS);
  }
}

/**
 * Deletes the trial Stack, waits for its Runs to be cleaned up, and then deletes its state. Deleting a Stack does not
 * delete the state. The wait keeps a Run from writing the state again afterwards.
 */
async function removeTrial(store: Store, trial: Stack): Promise<void> {
  await store.delete(STACKS, trial.metadata);
  const giveUpAt = Date.now() + CLEAN_UP_MS;
  while (!(await listRuns(store, trial.metadata)).every(isCleanedUp) && Date.now() < giveUpAt) await delay(POLL_MS);
  const { namespace, name } = trial.metadata;
  const editOptions = { stack: trial.metadata, state: { namespace, ...stateTargetOf(name) }, user: 'doctor' };
  await new Edits(openStates(store), editOptions).erase();
}
