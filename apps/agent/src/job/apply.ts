import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { explainFailure, initialisedBackend, readWholeState, taintedIn, type CommandResult } from '@terrapulse/engine';
import { Slot } from '@terrapulse/protocol';
import { isDiskFull } from '../resources';
import { placeState, prepare, readOutputs, type StateSetup } from './prepare';
import { StateKeeper } from './state-keeper';
import type { Task } from './task';

/** Applies the saved plan. The workspace stays marked as unsaved unless all that the engine did is in stored state. */
export async function apply(task: Task, hasPlanned: boolean): Promise<void> {
  const { assign, engine, workspace, progress } = task;
  const setup = hasPlanned ? await resume(task) : await prepare(task, true);
  const keeper = setup.managed && new StateKeeper(setup.file, setup.stored, (state) => task.deliver(Slot.STATE, state));
  // An engine that cannot write to its backend leaves the state here. One that came with the source is not that.
  const strandedFile = join(engine.moduleDir, 'errored.tfstate');
  await rm(strandedFile, { force: true });
  task.enter('apply');
  await workspace.markUnsaved(true);
  if (keeper) keeper.start();
  const spawnedBefore = engine.spawned;
  const running = engine.apply(workspace.planFile, workspace.varFile, assign.engine?.version ?? '');
  const result = await running.catch(() => undefined);
  const kept = keeper ? await keeper.finish() : undefined;
  const stranded = result?.code === 0 ? undefined : await readWholeState(strandedFile);
  if (stranded) await task.deliver(setup.managed ? Slot.STATE : Slot.RESCUED_STATE, stranded);
  const neverStarted = engine.spawned === spawnedBefore;
  if (neverStarted || (result && hasSaved(task, result, stranded !== undefined || kept?.intact !== false))) {
    await workspace.markUnsaved(false);
  }

  if (result?.code === 0) {
    await task.deliver(Slot.OUTPUTS, await readOutputs(task, setup, 'apply'));
    return;
  }
  const state = stranded ?? kept?.state;
  progress.settle(state ? taintedIn(state) : []);
  throw explainFailure('apply', await running, progress);
}

/** The engine saves its state, and exits with 1, after any error that it survives. */
function hasSaved({ progress, workspace }: Task, { code }: CommandResult, stateIsWhole: boolean): boolean {
  if (code !== 1) return code === 0;
  // With nothing begun there was nothing to save. On a full disk, though, the output that says so may be cut short.
  const begun = progress.resources().length > progress.resources('pending').length;
  return stateIsWhole || (!begun && !isDiskFull(workspace.root));
}

/** On the runner that planned, all is in place. Only the state is fetched again, now that it is locked. */
async function resume(task: Task): Promise<StateSetup> {
  if ((await initialisedBackend(task.engine.moduleDir)).type !== 'local') return { managed: false };
  return placeState(task, await readWholeState(join(task.engine.moduleDir, 'terraform.tfstate')));
}
