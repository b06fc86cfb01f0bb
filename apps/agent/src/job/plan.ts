import { explainFailure, HAS_CHANGES, noChanges } from '@terrapulse/engine';
import { Slot, type Planned } from '@terrapulse/protocol';
import { checkHealth } from '../checks/health';
import { callWebhook } from '../checks/webhook';
import { learnSecretsOfPlan, learnSecretsOfState, maskedPlan } from './learn-secrets';
import { releaseLeftLock } from './left-lock';
import { joinPlan } from './limits';
import { prepare } from './prepare';
import { inventoryIn, outputsOf, pullState } from './read-state';
import { showPlan } from './show-plan';
import type { Task } from './task';
import { hasUnnamedVariables, nameUndeclaredVariables } from './undeclared-variables';
import { refuseLoggedMocks, refuseMockOutputs } from './unit';

/** Plans, and stores all that an apply on another runner would need. */
export async function plan(task: Task): Promise<Planned> {
  const { engine, workspace, progress } = task;
  const setup = await prepare(task, false);
  if (!setup.managed) await releaseLeftLock(task);
  const state = setup.managed ? setup.initial : await pullState(task, 'init');
  await learnSecretsOfState(task, state);
  if (task.assign.terragrunt) await refuseMockOutputs(task);
  task.enter('plan');
  const result = await engine.plan(workspace.planFile, task.assign);
  task.flushLog();
  refuseLoggedMocks(task);
  // Only an apply may store state, so state that came with the source needs one even if nothing else does.
  const adopting = setup.managed && !setup.stored && state !== undefined;
  if (adopting) progress.warn("The source's own state file is the starting point. Applying this plan stores it.");
  if (result.code !== 0 && result.code !== HAS_CHANGES) throw explainFailure('plan', result, progress);
  const { routine, refreshOnly, webhooks, keepJsonPlan } = task.assign;
  const reviewed = keepJsonPlan || webhooks.some(({ sendPlan }) => sendPlan);
  const unnamed = hasUnnamedVariables(progress);
  const wanted = result.code === HAS_CHANGES || adopting || unnamed || (reviewed && !routine);
  const shown = wanted ? await showPlan(task) : undefined;
  if (shown) await learnSecretsOfPlan(task, shown.json);
  if (shown && unnamed) await nameUndeclaredVariables(task, shown.json);
  // The engine counts a read that waits for the apply as a change, at every plan. It is never drift.
  const idle = shown?.onlyReads === true && !refreshOnly && (routine || shown.reads === 0);
  const hasChanges = (result.code === HAS_CHANGES && !idle) || adopting;
  const changes = shown?.changes ?? noChanges();
  const isNews = hasChanges || !routine;
  if (isNews) await review(task, reviewed ? await shown?.json.read() : undefined);
  if (!hasChanges) {
    const outputs = await outputsOf(task, state, 'plan');
    await task.upload(Slot.OUTPUTS, outputs);
    if (task.assign.keepInventory) await task.upload(Slot.INVENTORY, await inventoryIn(task, state, 'plan'));
    if (isNews) await checkHealth(task, outputs);
    return { hasChanges, changes };
  }
  await workspace.saveSetup(engine.setup);
  const archive = await joinPlan(task, await workspace.packPlan());
  const steps = [task.upload(Slot.PLAN, archive), storeReadablePlan(task)];
  // Neither may still be at work once the job has an outcome.
  await Promise.allSettled(steps);
  await Promise.all(steps);
  return { hasChanges, changes };
}

/** Shows the plan to those who asked for it as JSON. */
async function review(task: Task, json: Buffer | undefined): Promise<void> {
  const { webhooks, keepJsonPlan } = task.assign;
  for (const webhook of webhooks) await callWebhook(task, webhook, json?.toString() ?? '{}');
  if (keepJsonPlan && json) await task.upload(Slot.JSON_PLAN, json);
}

async function storeReadablePlan(task: Task): Promise<void> {
  const readable = await task.engine.capture(['show', '-no-color', task.workspace.planFile]);
  if (readable.code !== 0) throw explainFailure('plan', readable, task.progress);
  await task.upload(Slot.READABLE_PLAN, Buffer.from(await maskedPlan(task, readable.output)));
}
