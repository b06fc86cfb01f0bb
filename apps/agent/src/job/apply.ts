import { join } from 'node:path';
import { FailureError } from '@terrapulse/api/reasons';
import { describeOutcome, explainFailure, initialisedBackend, readWholeState, taintedIn } from '@terrapulse/engine';
import { Slot } from '@terrapulse/protocol';
import { sawOomKill } from '../resources';
import { placeState, prepare, readOutputs, type StateSetup } from './prepare';
import { StateKeeper } from './state-keeper';
import type { Task } from './task';

/** Applies the saved plan. However the engine ends, its state is stored before this returns or throws. */
export async function apply(task: Task, hasPlanned: boolean): Promise<void> {
  const { assign, engine, workspace, progress } = task;
  const setup = hasPlanned ? await resume(task) : await prepare(task, true);
  const keeper =
    setup.managed && new StateKeeper(setup.file, setup.initial, (state) => task.deliver(Slot.STATE, state));
  task.enter('apply');
  await workspace.markUnsaved(true);
  if (keeper) keeper.start();
  const running = engine.apply(workspace.planFile, workspace.varFile, assign.engine?.version ?? '');
  await running.catch(() => undefined);
  const kept = keeper ? await keeper.finish() : undefined;
  // An engine that could not write to its backend leaves the state in this file.
  const stranded = await readWholeState(join(engine.moduleDir, 'errored.tfstate'));
  if (stranded) await task.deliver(setup.managed ? Slot.STATE : Slot.RESCUED_STATE, stranded);
  await workspace.markUnsaved(false);

  const result = await running;
  if (result.code === 0) {
    await task.deliver(Slot.OUTPUTS, await readOutputs(task, setup, 'apply'));
    return;
  }
  const state = stranded ?? kept?.state;
  progress.settle(state ? taintedIn(state) : []);
  const failed = explainFailure('apply', result, progress);
  // The engine saves its state and exits with 1 after any error that it survives.
  const saved = result.code === 1 && (stranded !== undefined || kept?.intact !== false);
  if (saved || (result.code === 1 && progress.resources('applied', 'tainted').length === 0)) throw failed;
  const cause =
    result.signal === 'SIGKILL' && sawOomKill() ? 'The engine ran out of memory and was killed.' : failed.message;
  throw new FailureError('ApplyOutcomeUnknown', {
    message: `${cause} It did not save its state, so resources may exist that the state does not record.`,
    evidence: describeOutcome(progress),
  });
}

/** On the runner that planned, all is in place. Only the state is fetched again, now that it is locked. */
async function resume(task: Task): Promise<StateSetup> {
  if ((await initialisedBackend(task.engine.moduleDir)).type !== 'local') return { managed: false };
  return placeState(task, await readWholeState(join(task.engine.moduleDir, 'terraform.tfstate')));
}
