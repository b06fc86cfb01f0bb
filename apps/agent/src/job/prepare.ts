import { readFile, rm, writeFile } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { FailureError, MANAGED_BACKEND } from '@terrapulse/api/reasons';
import { explainFailure, initialisedBackend, outputsInState, readWholeState } from '@terrapulse/engine';
import { Slot } from '@terrapulse/protocol';
import type { Task } from './task';

const STATE_FILE = 'terraform.tfstate';

/** With Managed state the engine runs on its local backend, on `file`. `adopting`: that came with the source, and is not yet stored. */
export type StateSetup =
  { managed: false } | { managed: true; file: string; stored: Buffer | undefined; adopting: boolean };

/** Unpacks the source, and the saved plan if there is one, runs init, and puts the state in place. */
export async function prepare(task: Task, withPlan: boolean): Promise<StateSetup> {
  const { engine, workspace, progress } = task;
  const fetch = async (slot: Slot): Promise<Buffer> => (await task.download(slot)) ?? Buffer.alloc(0);
  const [source, variables, plan] = await Promise.all([
    fetch(Slot.SOURCE),
    fetch(Slot.VARIABLES),
    withPlan && fetch(Slot.PLAN),
  ]);
  const aside = await workspace.reset(source, variables);
  if (aside)
    progress.warn(`An earlier apply may have left state that was never stored. Its folder is kept as ${aside}.`);
  await rm(join(engine.moduleDir, '.terraform'), { recursive: true, force: true });
  if (plan) await workspace.unpackPlan(plan);

  // Left in place, a state file that came with the source would make init ask whether to migrate it.
  const file = join(engine.moduleDir, STATE_FILE);
  let shipped = await readShippedState(task, file);
  await rm(file, { force: true });
  await init(task);
  const backend = await initialisedBackend(engine.moduleDir);
  if (backend.type !== 'local') {
    task.setBackend(backend.type);
    if (shipped)
      progress.warn(`The source's ${STATE_FILE} is not used, because the module has a ${backend.type} backend.`);
    return { managed: false };
  }
  if (backend.path !== undefined && resolve(engine.moduleDir, backend.path) !== file) {
    shipped = await readShippedState(task, resolve(engine.moduleDir, backend.path));
    await init(task, ['-reconfigure', `-backend-config=path=${STATE_FILE}`]);
  }
  task.setBackend(MANAGED_BACKEND);
  return placeState(task, shipped);
}

/** Stored state always wins. State that came with the source is the starting point only until there is some. */
export async function placeState(task: Task, shipped: Buffer | undefined): Promise<StateSetup> {
  const file = join(task.engine.moduleDir, STATE_FILE);
  const stored = await task.download(Slot.STATE);
  if (stored && shipped && !stored.equals(shipped)) {
    task.progress.warn("The source's own state file is not used: this Stack already has stored state.");
  }
  const initial = stored ?? shipped;
  await (initial ? writeFile(file, initial, { mode: 0o600 }) : rm(file, { force: true }));
  return { managed: true, file, stored, adopting: !stored && shipped !== undefined };
}

/** Reads the outputs as `output -json` prints them. */
export async function readOutputs(task: Task, setup: StateSetup, stage: 'plan' | 'apply'): Promise<Buffer> {
  const state = setup.managed ? await readWholeState(setup.file) : undefined;
  const known = state && outputsInState(state);
  if (known !== undefined) return Buffer.from(known);
  const result = await task.engine.capture(['output', '-json', '-no-color']);
  if (result.code !== 0) throw explainFailure(stage, result, task.progress);
  // Warnings about the CLI's configuration come first.
  return Buffer.from(result.output.slice(result.output.search(/^\{/m)));
}

async function init({ engine, progress }: Task, flags?: string[]): Promise<void> {
  const result = await engine.init(flags);
  if (result.code !== 0) throw explainFailure('init', result, progress);
}

async function readShippedState({ workspace }: Task, file: string): Promise<Buffer | undefined> {
  const whole = await readWholeState(file);
  const size = whole?.length ?? (await readFile(file).catch(() => '')).length;
  if (whole || size === 0) return whole;
  throw new FailureError('InitFailed', {
    message: `${relative(workspace.sourceDir, file)} is not a whole state file.`,
    hint: 'Restore it from its backup, or take it out of the source.',
    terminal: true,
  });
}
