import {
  digestChanges,
  digestVersions,
  plannedOutputs,
  withMasks,
  type DigestItem,
  type PlanJson,
} from '@terrapulse/engine';
import { Slot } from '@terrapulse/protocol';
import type { JobContext } from '../job-context';

/**
 * Uploads the hashes with which the control plane compares a merged change's plan with its preview. `modules` is the
 * item for the modules' files as they were before the plan.
 */
export async function storePlanDigest(context: JobContext, json: PlanJson, modules: DigestItem): Promise<void> {
  const { engine, progress } = context;
  const changes = (await digestChanges(json)).map((item) => ({ ...item, subject: context.maskAddress(item.subject) }));
  const versions = await digestVersions(engine.moduleDir, `${engine.name} ${progress.version}`);
  await context.upload(Slot.PLAN_DIGEST, Buffer.from(JSON.stringify([...changes, modules, versions])));
}

/** Uploads the outputs that a preview changes, from which the Stacks that read them are previewed. */
export async function storePlannedOutputs(context: JobContext, json: PlanJson): Promise<void> {
  const document = await plannedOutputs(json, context.assign.origin?.stack ?? '');
  await context.upload(Slot.PLANNED_OUTPUTS, Buffer.from(withMasks(document, context.secretsIn)));
}
