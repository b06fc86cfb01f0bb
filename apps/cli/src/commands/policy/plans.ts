import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { keyOf, type Run, type Stack } from '@terrapulse/api';
import { removalsIn, scanJson, summarisePlan, valuesShown, type PlanJson } from '@terrapulse/engine';
import { DEFAULT_LIMITS } from '@terrapulse/platform';
import { readPolicyInput, type PolicyInput } from '@terrapulse/policies';
import { RunFiles } from '@terrapulse/storage';
import { decode, isRecord } from '@terrapulse/text';
import type { Connection } from '../../connection/connection';
import { describeFileError, openFile } from '../../io/files';
import { lastRunOf } from '../../objects/lookup';

export interface StoredPlan {
  /** Which plan this is, for the output. */
  label: string;
  input: PolicyInput;
  run?: Run;
}

/** Returns the Stack's waiting plan, or else the one that `keep.jsonPlan` has kept. */
export async function storedPlanOf(connection: Connection, stack: Stack): Promise<StoredPlan | undefined> {
  const files = new RunFiles(connection.store, { bucket: connection.bucket });
  const { metadata, spec, status } = stack;
  const run = status?.lastRun?.phase === 'AwaitingApproval' ? await lastRunOf(connection, stack) : undefined;
  const packed = run && (await files.snapshots.openPolicyInput(run.metadata));
  if (run && packed) {
    const hasPlan = run.status?.options?.stateCommand === undefined;
    const input = await readPolicyInput(packed, { maxBytes: DEFAULT_LIMITS.planBytes, hasPlan });
    return { label: `${keyOf(metadata)} (the waiting plan of Run ${run.metadata.name})`, input, run };
  }
  const kept = spec.keep?.jsonPlan ? await files.getKept(metadata, 'json-plan') : undefined;
  return kept === undefined ? undefined : { label: `${keyOf(metadata)} (its last plan)`, input: await inputOf(kept) };
}

export async function readPlanFile(path: string): Promise<PolicyInput> {
  try {
    const bytes = await buffer(openFile(path));
    if (!bytes.subarray(0, 2).equals(Buffer.from('PK'))) return await inputOf(decode(bytes));
  } catch (cause) {
    throw new Error(describeFileError(path, cause), { cause });
  }
  throw new Error(`${path}: is a saved plan; give the output of \`tofu show -json ${path}\``);
}

/** Only the values that the plan marks as sensitive are known to be secret. */
async function inputOf(text: string): Promise<PolicyInput> {
  if (!isPlan(text)) throw new Error('is not the output of `show -json` for a plan');
  const bytes = Buffer.from(text);
  const json: Pick<PlanJson, 'scan'> = { scan: (choose) => scanJson([bytes], choose) };
  const secrets: string[] = [];
  for await (const { leaves } of valuesShown(json)) for (const { mark, text } of leaves) if (mark) secrets.push(text);
  const removals = removalsIn((await summarisePlan(json)).resources);
  return { secrets, readable: [], removals, plan: () => Readable.from([bytes]) };
}

function isPlan(text: string): boolean {
  try {
    const document: unknown = JSON.parse(text);
    return isRecord(document) && ('planned_values' in document || 'resource_changes' in document);
  } catch {
    // The parser's error is dropped, because its message would quote the plan, which may have secrets.
    return false;
  }
}
