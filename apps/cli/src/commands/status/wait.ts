import { STACK_SETS, keyOf } from '@terrapulse/api';
import { durationMs, shellQuoted } from '@terrapulse/text';
import { requireNameOrSelector, selectStacks, type SelectorFlags } from '../../args/selector';
import { connect } from '../../connection/connect';
import { withConnectionFlags } from '../../connection/suggested-commands';
import { findStackRunOr } from '../../objects/lookup';
import { followRun } from '../../progress/follow-run';
import { waitForSets } from '../../progress/follow-sets';
import { waitUntilSettled } from '../../progress/follow-stacks';
import type { Connection, ConnectionFlags } from '../../connection/connection';

/** The longest delay that `setTimeout` accepts, about 24.8 days. Node replaces a longer delay with 1 ms. */
const MAX_TIMER_MS = 2 ** 31 - 1;

type WaitFlags = ConnectionFlags & SelectorFlags & { timeout?: string };

interface Waiting {
  /** Resolves to the exit code. */
  settled: Promise<number>;
  describeTimeout: (timeout: string) => string;
}

export async function wait(name: string | undefined, flags: WaitFlags): Promise<number> {
  requireNameOrSelector(name, flags, 'a Stack or a Run');
  const connection = await connect(flags);
  const { settled, describeTimeout } = await (name === undefined
    ? waitForSelected(connection, flags)
    : waitForNamed(connection, name));
  const { timeout } = flags;
  if (timeout === undefined) return settled;
  const timeoutMs = Math.min(durationMs(timeout), MAX_TIMER_MS);
  const timedOut = new Promise<never>((_resolve, reject) =>
    setTimeout(() => reject(new Error(withConnectionFlags(describeTimeout(timeout), connection))), timeoutMs),
  );
  return Promise.race([settled, timedOut]);
}

async function waitForNamed(connection: Connection, name: string): Promise<Waiting> {
  const { kind, metadata } = await findStackRunOr(connection, name, [STACK_SETS]);
  const settlers = {
    Stack: () => waitUntilSettled(connection, [metadata]),
    StackSet: () => waitForSets(connection, [metadata]),
    Run: () => followRun(connection, metadata).then(({ exitCode }) => exitCode),
  };
  return {
    settled: settlers[kind](),
    describeTimeout: (timeout) =>
      `${kind} ${keyOf(metadata)} has not settled in ${timeout}. \`terrapulse why ${name} -n ${metadata.namespace}\` says where it stands.`,
  };
}

/** Waits for the Stacks that match now. A Stack that is created later is not waited for. */
async function waitForSelected(connection: Connection, flags: SelectorFlags): Promise<Waiting> {
  const stacks = (await selectStacks(connection, flags)).map(({ metadata }) => metadata);
  const labels = flags.selector === undefined ? '' : ` -l ${shellQuoted(flags.selector)}`;
  const scope = flags.allNamespaces ? '-A' : `-n ${connection.namespace}`;
  return {
    settled: waitUntilSettled(connection, stacks),
    describeTimeout: (timeout) =>
      `Not every selected Stack has settled in ${timeout}. \`terrapulse get stacks${labels} ${scope}\` says where they stand.`,
  };
}
