import { createHash } from 'node:crypto';
import { explainFailure, identityOf, inventoryOf, outputsInState, type Command } from '@terrapulse/engine';
import type { Task } from './task';

/** Reports the Managed state that is stored. */
export function noteStored(task: Task, state: Buffer): void {
  task.setState({ ...identityOf(state), digest: createHash('sha256').update(state).digest('hex') });
}

/** Reads the state of the module's own backend, and reports which it is. */
export async function pullState(task: Task, stage: Command): Promise<Buffer | undefined> {
  const state = await printed(task, ['state', 'pull'], stage);
  const identity = identityOf(state);
  task.setState(identity);
  return identity.lineage === '' ? undefined : state;
}

/** The outputs as `output -json` prints them. */
export async function outputsOf(task: Task, state: Buffer | undefined, stage: Command): Promise<Buffer> {
  const known = state && outputsInState(state);
  if (known !== undefined) return Buffer.from(known);
  return (await printed(task, ['output', '-json', '-no-color'], stage)) ?? Buffer.from('{}\n');
}

export async function inventoryIn(task: Task, state: Buffer | undefined, stage: Command): Promise<Buffer> {
  // Only the engine can read one that is encrypted.
  const plain = !state || state.includes('"resources"') ? state : await printed(task, ['state', 'pull'], stage);
  return Buffer.from(JSON.stringify(inventoryOf(plain).map((entry) => ({ ...entry, id: task.mask(entry.id) }))));
}

/** The JSON that a command prints. */
export async function printed({ engine, progress }: Task, args: string[], stage: Command): Promise<Buffer | undefined> {
  const result = await engine.capture(args);
  if (result.code !== 0) throw explainFailure(stage, result, progress);
  // Warnings about the CLI's configuration come first.
  const start = result.output.search(/^\{/m);
  return start < 0 ? undefined : Buffer.from(result.output.slice(start, result.output.lastIndexOf('}') + 2));
}
