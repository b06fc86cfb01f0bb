import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createGzip } from 'node:zlib';
import type { PlanJson, Removal } from '@terrapulse/engine';
import { Slot } from '@terrapulse/protocol';
import type { JobContext } from '../job-context';

/**
 * Uploads what Policies judge, if the control plane has asked for it. The rules run in the control plane, where a Stack
 * cannot change them. Their messages may quote the plan, so the secrets to mask go with it.
 */
export async function storePolicyInput(context: JobContext, removals: Removal[], json?: PlanJson): Promise<void> {
  if (!context.assign.sendPolicyInput) return;
  async function* content(): AsyncGenerator<Buffer> {
    yield Buffer.from(`${JSON.stringify({ ...context.secrets.masker.known, removals })}\n`);
    if (json) yield* json.stream();
  }
  // The callback can ignore errors, because the reader of the last stream gets them too.
  await context.upload(Slot.POLICY_INPUT, await buffer(pipeline(content(), createGzip(), () => undefined)));
}
