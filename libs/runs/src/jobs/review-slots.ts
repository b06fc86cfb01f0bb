import { createHmac } from 'node:crypto';
import { isPreview, parseOutputs, planDigest, type PlanDigestItem, type Run } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import type { UploadSlot } from '@terrapulse/runners';
import { clip } from '@terrapulse/text';
import { inMemory, maxOutputsBytes, parseable, type UploadResources } from './uploads';

/** An attribute's hash decides nothing, and only shows where two plans differ, so it can be short. */
const ATTRIBUTE_HASH_LENGTH = 10;

/**
 * Whether the Run's plan will be compared with another: a preview with a merged change's plan, or the reverse. No review
 * approves the plan of a drift check or a one-off Run.
 */
export function needsDigest(run: Run, spec: { approval?: { mode?: string } } | undefined): boolean {
  const { trigger } = run.status ?? {};
  return isPreview(run) || (spec?.approval?.mode === 'Reviewed' && trigger !== 'Drift' && trigger !== 'OneOff');
}

/**
 * Returns the slot for a plan's digest. The digest is stored where viewers can read it. So each of the runner's hashes
 * is hashed again with a key, or a viewer could test guesses at a secret value. `sourceDigest` is added here, and not
 * by the runner, because a preview's runner is not trusted to say which code it ran.
 */
export function planDigestSlot(
  run: Run,
  sourceDigest: string | undefined,
  { files, limits, secretKey }: UploadResources & { secretKey: Buffer },
): UploadSlot {
  const keyed = (hash: string): string =>
    createHmac('sha256', secretKey).update(`plan ${run.metadata.namespace} ${hash}`).digest('hex');
  const withKey = ({ subject, action, digest, attributes }: PlanDigestItem): PlanDigestItem => ({
    subject: clip(subject, 500),
    action: action && clip(action, 32),
    digest: keyed(digest),
    attributes:
      attributes &&
      Object.fromEntries(
        Object.entries(attributes).map(([name, hash]) => [
          clip(name, 128),
          keyed(hash).slice(0, ATTRIBUTE_HASH_LENGTH),
        ]),
      ),
  });
  return inMemory(limits.planBytes, async (json) => {
    const items = parsed(parseable(json, "plan's digest"), (text) => planDigest.parse(JSON.parse(text)));
    const source = { subject: 'The source files', digest: sourceDigest ?? run.metadata.uid };
    await files.readable.putPlanDigest(run, [...items, source].map(withKey));
  });
}

/** Returns the slot for the outputs that a preview would change. */
export function plannedOutputsSlot(run: Run, { files, limits }: UploadResources): UploadSlot {
  return inMemory(maxOutputsBytes(limits), async (json) => {
    parsed(parseable(json, 'outputs'), parseOutputs);
    await files.putPlannedOutputs(run, json);
  });
}

function parsed<T>(json: Buffer, parse: (text: string) => T): T {
  try {
    return parse(json.toString());
  } catch {
    // The parser's error is dropped, because its message could quote a secret.
    throw new FailureError('ProtocolMismatch', { message: "The runner's agent sent a result that cannot be read." });
  }
}
