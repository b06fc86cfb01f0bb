// The `state` commands that a runner carries out. They work on any backend, and need none of its credentials here.
import { createOneOff } from '@terrapulse/actions';
import {
  describeProblem,
  keyOf,
  runSpec,
  STACKS,
  validate,
  waitsForPerson,
  type RunSpec,
  type Stack,
  type StateCommand,
} from '@terrapulse/api';
import { commandFor, hasSecretImportId } from '@terrapulse/text';
import { connect } from '../../connection/connect';
import { fullNameOf, type Connection, type ConnectionFlags } from '../../connection/connection';
import { withConnectionFlags } from '../../connection/suggested-commands';
import { print, requireConsent, sanitize } from '../../io/terminal';
import { findObject, lastRunOf, readableFilesOf } from '../../objects/lookup';
import { followRun } from '../../progress/follow-run';
import { followAndApprove, replacedPlanNotice } from '../runs/run';

type EditFlags = ConnectionFlags & { yes?: boolean; approve?: boolean };

export function list(name: string, addresses: string[], flags: ConnectionFlags): Promise<number> {
  return read(name, { name: 'list', addresses }, flags);
}

export function show(name: string, address: string, flags: ConnectionFlags): Promise<number> {
  return read(name, { name: 'show', addresses: [address] }, flags);
}

export function mv(name: string, from: string, to: string, flags: EditFlags): Promise<number> {
  return edit(name, { name: 'mv', addresses: [from, to] }, flags);
}

export function rm(name: string, addresses: string[], flags: EditFlags): Promise<number> {
  return edit(name, { name: 'rm', addresses }, flags);
}

async function importResource(name: string, address: string, id: string, flags: EditFlags): Promise<number> {
  if (hasSecretImportId(address)) {
    throw new Error(
      `The import id of ${address} is a secret, and whoever can read Runs could read it there. Import it with an import block in the module. Nothing was changed.`,
    );
  }
  return edit(name, { name: 'import', addresses: [address], id }, flags);
}
export { importResource as import };

/** Prints the command's output and nothing else to standard output, so that it can be piped. */
async function read(name: string, command: StateCommand, flags: ConnectionFlags): Promise<number> {
  const { connection, spec } = await prepare(name, command, flags);
  const { metadata } = await createOneOff(connection.store, connection.namespace, spec);
  const { run, exitCode } = await followRun(connection, metadata, undefined, { isQuiet: true });
  if (exitCode !== 0) {
    if (!run.status?.failure) console.error(sanitize(run.status?.message ?? ''));
    return 1;
  }
  const text = await readableFilesOf(connection).getPlan(run);
  if (text === undefined) throw new Error(`The output of Run ${keyOf(metadata)} has been deleted.`);
  process.stdout.write(sanitize(text));
  return 0;
}

/** Shows what the edit does, and then asks whether to write it. As with `terrapulse run`, `--yes` is no approval. */
async function edit(name: string, command: StateCommand, flags: EditFlags): Promise<number> {
  const { connection, stack, spec } = await prepare(name, command, flags);
  const fullName = fullNameOf(connection, 'Stack', stack.metadata);
  if (stack.spec.approval?.mode === 'PlanOnly')
    throw new Error(`The approval.mode of ${fullName} is PlanOnly, so no Run writes its state. Nothing was changed.`);
  const current = await lastRunOf(connection, stack);
  // Another Run would queue behind this one for as long as nobody answers it.
  if (current?.status?.trigger === 'OneOff' && waitsForPerson(current, stack)) {
    const advice = `Run ${commandFor('approve', current.metadata)} or ${commandFor('cancel', current.metadata)} first.`;
    throw new Error(
      withConnectionFlags(`Run ${keyOf(current.metadata)} is waiting for approval. ${advice}`, connection),
    );
  }
  const replacing = replacedPlanNotice(stack);
  // The question comes later, with the edit in view. Only replacing a waiting plan needs consent before that.
  if (replacing) await requireConsent(`Prepare an edit of the state of ${fullName}?${replacing}`, flags.yes);
  const created = await createOneOff(connection.store, connection.namespace, spec);
  print(`Created Run ${keyOf(created.metadata)} for ${fullName}.${replacing}`);
  const exitCode = await followAndApprove(connection, created, flags);
  const history = withConnectionFlags(commandFor('state history', stack.metadata), connection);
  if (exitCode === 0)
    print(`No resource was changed. A plan with changes now waits for a person. ${history} lists the earlier state.`);
  return exitCode;
}

async function prepare(
  name: string,
  stateCommand: StateCommand,
  flags: ConnectionFlags,
): Promise<{ connection: Connection; stack: Stack; spec: RunSpec }> {
  const connection = await connect(flags);
  const stack = await findObject(connection, STACKS, name);
  const checked = validate(runSpec, { stack: name, stateCommand });
  if (!checked.valid) throw new Error(checked.problems.map(describeProblem).join('; '));
  return { connection, stack, spec: checked.value };
}
