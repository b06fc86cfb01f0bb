import { explainFailure } from '@terrapulse/engine';
import { Slot, type Planned } from '@terrapulse/protocol';
import { prepare, readOutputs } from './prepare';
import type { Task } from './task';

const HAS_CHANGES = 2;

/** Plans, and stores all that an apply on another runner would need. */
export async function plan(task: Task): Promise<Planned> {
  const { engine, workspace, progress } = task;
  const setup = await prepare(task, false);
  task.enter('plan');
  const result = await engine.plan(workspace.planFile, workspace.varFile);
  if (result.code === 0) {
    await task.upload(Slot.OUTPUTS, await readOutputs(task, setup, 'plan'));
    return { hasChanges: false, changes: progress.changes };
  }
  if (result.code !== HAS_CHANGES) throw explainFailure('plan', result, progress);
  const archive = await workspace.packPlan();
  const readable = await engine.capture(['show', '-no-color', workspace.planFile]);
  if (readable.code !== 0) throw explainFailure('plan', readable, progress);
  await Promise.all([task.upload(Slot.PLAN, archive), task.upload(Slot.READABLE_PLAN, Buffer.from(readable.output))]);
  return { hasChanges: true, changes: progress.changes };
}
