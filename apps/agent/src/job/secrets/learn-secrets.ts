import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import {
  summariseState,
  isEncryptedState,
  PlanJson,
  printedBytes,
  readCompleteState,
  valuesInState,
  valuesShown,
  type Values,
} from '@terrapulse/engine';
import type { FutureSecrets } from '../../masking/job-secrets';
import { pause } from '../../waiting';
import type { JobContext } from '../job-context';
import { erroredFileOf } from '../state/state-files';

// A provider may copy a sensitive value into another attribute. The engine does not treat that copy as sensitive, and
// may print it in a later plan or in an error. So the functions in this file "learn" secrets: they collect every value
// that the engine marks as sensitive anywhere, so that the agent can mask that value wherever it appears.

const FOLLOW_INTERVAL_MS = 1000;

/**
 * Before a plan: learns the sensitive values in the state, and also the secrets that earlier jobs found in that state
 * and uploaded to the control plane.
 */
export async function learnSecretsOfState(context: JobContext, state: Buffer | undefined): Promise<void> {
  if (!state) return;
  const { engine, secrets } = context;
  const [remembered, plain] = await Promise.all([context.fetchMasks(), decrypted(context, state)]);
  await secrets.add(remembered);
  engine.noteSecrets(remembered);
  // If the engine cannot decrypt the state, the plan will fail and say why.
  if (!plain) return;
  await learn(context, valuesInState(plain));
  await secrets.findUnmarked(() => valuesInState(plain));
  secrets.knowsState = true;
}

export async function learnSecretsOfPlan(context: JobContext, json: PlanJson): Promise<void> {
  const { engine, secrets } = context;
  const future = await learn(context, valuesShown(json));
  engine.setup = { ...engine.setup, ...future };
  secrets.knowsPlan = true;
  context.resumeLog();
  await secrets.findUnmarked(() => valuesShown(json));
}

/** Returns the text that `show` printed for a plan, with secrets masked. */
export function maskedPlan(context: JobContext, text: string): Promise<string> {
  return context.secrets.maskPlan(text, context.mask);
}

/**
 * After a successful apply: learns the secrets in the new state. Returns the state in plain text, or undefined if it
 * cannot be decrypted.
 */
export async function learnSecretsOfApplied(context: JobContext, state: Buffer): Promise<Buffer | undefined> {
  const { secrets } = context;
  const plain = await decrypted(context, state);
  if (!plain) return undefined;
  await learn(context, valuesInState(plain));
  if (!secrets.hasUnknownSecrets || !context.isLogDelayed() || (await learnShown(context))) secrets.stopAwaiting();
  await secrets.findUnmarked(() => valuesInState(plain));
  await context.storeMasks();
  return plain;
}

/**
 * Learns the secrets in a plan that failed. The engine saves a plan file even then. That file shows the values of the
 * sensitive variables, which the errors may quote.
 */
export async function learnSecretsOfFailedPlan(context: JobContext): Promise<void> {
  const { engine, workspace, secrets } = context;
  if (secrets.knowsPlan || !existsSync(workspace.planFile)) return;
  const json = new PlanJson(join(workspace.root, 'plan.json'));
  if ((await engine.showPlan(workspace.planFile, json.file)).code === 0) await learn(context, valuesShown(json));
}

/**
 * Learns the secrets that a failed apply created. `stateFile` is the engine's local state file if Terrapulse stores the
 * state, and is undefined if the module has its own backend.
 */
export async function learnSecretsOfFailedApply(context: JobContext, stateFile: string | undefined): Promise<void> {
  const { workspace, secrets } = context;
  if (!secrets.hasUnknownSecrets) return;
  const errored = await readCompleteState(erroredFileOf(context));
  const state = errored ?? (stateFile === undefined ? undefined : await readCompleteState(stateFile));
  const plain = state && !isEncryptedState(state) ? state : undefined;
  if (plain) await learn(context, valuesInState(plain));
  const shown = !errored && !context.signal.aborted && (await learnShown(context));
  // Treat all of the apply's secrets as known only if the state that was read is complete. The state of a killed engine
  // may lack the resources that were created last.
  if (errored ? plain : (plain ?? shown) && !workspace.isUnsaved) secrets.stopAwaiting();
}

/**
 * Resumes a delayed log as early as possible. The log is delayed while it may quote secrets that are not known yet.
 * Each time that the apply writes `stateFile`, this function learns the secrets in that state, and resumes the log once
 * all are known. It runs until `signal` aborts.
 */
export async function followSecrets(
  context: JobContext,
  stateFile: () => string | undefined,
  signal: AbortSignal,
): Promise<void> {
  let seen: number | undefined;
  for (;;) {
    await pause(FOLLOW_INTERVAL_MS, signal);
    if (signal.aborted) return;
    const file = context.isLogDelayed() ? stateFile() : undefined;
    const written = file === undefined ? undefined : (await stat(file).catch(() => undefined))?.mtimeMs;
    const state = file === undefined || written === seen ? undefined : await readCompleteState(file);
    if (!state || isEncryptedState(state)) continue;
    seen = written;
    await learn(context, valuesInState(state));
    if (!context.secrets.hasUnknownSecrets) context.resumeLog();
  }
}

/** Before an apply: loads the secrets that were learnt during the plan. The plan may have run on another runner. */
export async function recallSecretsOfPlan(context: JobContext): Promise<void> {
  const { engine, workspace, secrets } = context;
  const { secretMakers, secretInId } = await workspace.loadSetup();
  engine.setup = { ...engine.setup, secretMakers, secretInId };
  // Loading the inputs has a side effect: it tells the masker which values, such as regions, must not be masked.
  if (context.assign.masks.length > 0) await context.inputs();
  await secrets.addMarked(engine.setup.secrets ?? []);
}

async function learn({ engine, secrets }: JobContext, values: AsyncIterable<Values>): Promise<FutureSecrets> {
  const { secrets: learnt, ...future } = await secrets.learn(values);
  engine.noteSecrets(learnt);
  return future;
}

/**
 * Learns the state's secrets from the engine's `show -json`, and returns whether that worked. This has two advantages
 * over reading the state file: the engine can read any backend, and it knows which values are sensitive even where an
 * older state file does not mark them.
 */
export async function learnShown(context: JobContext): Promise<boolean> {
  const json = new PlanJson(join(context.workspace.root, 'state.json'));
  const { code } = await context.engine.captureTo(json.file, ['show', '-json', '-no-color']);
  if (code === 0) await learn(context, valuesShown(json));
  return code === 0;
}

async function decrypted(context: JobContext, state: Buffer): Promise<Buffer | undefined> {
  if (!isEncryptedState(state)) return state;
  const { code, output } = await context.engine.capture(['state', 'pull']);
  const plain = code === 0 ? printedBytes(output) : undefined;
  if (!plain) return undefined;
  // Report whether the state is empty. That could not be seen while the state was encrypted.
  context.setState({ empty: summariseState(plain).empty });
  return plain;
}
