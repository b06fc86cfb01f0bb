import {
  digestModules,
  explainFailure,
  HAS_CHANGES,
  noChanges,
  removalsIn,
  type DigestItem,
  type PlanOptions,
} from '@terrapulse/engine';
import { Planned, Slot } from '@terrapulse/protocol';
import { checkHealth } from '../checks/health';
import { callWebhook } from '../checks/webhook';
import type { JobContext } from '../job-context';
import { prepare, type StateSetup } from '../prepare/prepare';
import { refuseLoggedMocks, unpinEphemeralInputs } from '../prepare/terragrunt-unit';
import { findMadeAgain, recover, type MakePlan } from '../recovery/recover';
import { repairBackend } from '../repair/restore-state';
import { learnSecretsOfPlan, learnSecretsOfState, maskedPlan } from '../secrets/learn-secrets';
import { inventoryIn, outputsOf, pullState } from '../state/read-state';
import { refuseNeededLinks } from '../workspace/left-out-links';
import { joinPlan } from '../workspace/size-limits';
import { storePolicyInput } from './policy-input';
import { storePlanDigest, storePlannedOutputs } from './review-uploads';
import { showPlan, type ShownPlan } from './show-plan';
import { canShowTwiceAtOnce, envForShow } from './show-settings';
import { stateRewrites } from './state-rewrites';
import { hasUnnamedVariables, nameUndeclaredVariables } from './undeclared-variables';

const ADOPTING = "The source's own state file is the starting point. Applying this plan stores it.";

/** Makes a plan, and uploads everything that an apply on another runner would need. */
export async function plan(context: JobContext): Promise<Planned> {
  const { assign, engine, workspace } = context;
  const setup = await prepare(context, false);
  if (!setup.managed) await repairBackend(context);
  const state = setup.managed ? setup.initial : await pullState(context, 'init');
  if (assign.repairOnly) return Planned.fromPartial({ hasChanges: false, changes: noChanges() });
  await learnSecretsOfState(context, state);
  const modules = assign.digestPlan
    ? await digestModules(engine.moduleDir, { includesRoot: assign.terragrunt })
    : undefined;
  context.enter('plan');
  const startedAt = performance.now();
  const differs = await runPlan(context, assign);
  const planMs = performance.now() - startedAt;
  const showEnv = await envForShow(context);
  const showsAtOnce = differs && !assign.terragrunt && !assign.recover && (await canShowTwiceAtOnce(context, planMs));
  const readable = showsAtOnce ? engine.showPlanConcurrently(workspace.planFile, showEnv) : undefined;
  // Wait for the background `show`, which must not still be running once the job has an outcome.
  return finishPlan(context, { setup, state, differs, showEnv, readable, modules }).finally(() => readable);
}

interface FirstPlan {
  setup: StateSetup;
  state: Buffer | undefined;
  /** True if the engine's exit code says that the plan has changes. */
  differs: boolean;
  /** The environment variables to add for `show`. */
  showEnv: Record<string, string>;
  /**
   * The plan's text, if a background `show` was started for it. The promise resolves to undefined if that `show`
   * failed.
   */
  readable: Promise<string | undefined> | undefined;
  /** The hash of the modules' files. Set only if the control plane has asked for a digest of the plan. */
  modules: DigestItem | undefined;
}

async function finishPlan(context: JobContext, first: FirstPlan): Promise<Planned> {
  const { setup, state, showEnv } = first;
  let { differs } = first;
  const { assign, progress } = context;
  const replan: MakePlan = async (options) => {
    differs = await runPlan(context, options);
    return readPlan(context, showEnv);
  };
  const recovered = assign.recover ? await recover(context, await readPlan(context, showEnv), replan) : undefined;
  const recovery = recovered?.recovery;
  if (recovery && !recovery.complete && !(recovered.shown && differs))
    return Planned.fromPartial({ hasChanges: false, changes: noChanges(), recovery });

  let shown = differs ? (recovered?.shown ?? (await readPlan(context, showEnv))) : undefined;
  const hasWork = shown !== undefined && !hasNothingToApply(context, shown);
  // If no state is stored yet, a state file that came with the source becomes the Stack's state. Only an apply may
  // store state, so such a plan needs an apply even if nothing changes.
  const adopting = setup.managed && !setup.stored && state !== undefined;
  const mayRewrite = state !== undefined && !hasWork && !assign.routine && !assign.destroy;
  const reasons = adopting ? [ADOPTING] : mayRewrite ? await stateRewrites(context, state) : [];
  for (const reason of reasons) progress.warn(reason);
  const hasChanges = hasWork || reasons.length > 0;
  const needsChecks = hasChanges || !assign.routine;
  const sendsJson = needsChecks && (assign.keepJsonPlan || assign.webhooks.some(({ sendPlan }) => sendPlan));
  // With Terragrunt, only the plan's JSON shows which variables the unit's `inputs` set. Read the JSON even if nothing
  // changes, so that the control plane can compare a later plan's variables with this plan's.
  const showsInputs = needsChecks && assign.terragrunt;
  if (hasChanges || sendsJson || showsInputs || hasUnnamedVariables(progress))
    shown ??= await readPlan(context, showEnv);
  if (needsChecks) await review(context, sendsJson ? await shown?.json.read() : undefined);

  const changes = shown?.changes ?? noChanges();
  const variables = await shown?.json.variableUse();
  const madeAgain = shown && assign.inDoubt && !recovery ? await findMadeAgain(context, shown) : undefined;
  const planned = { hasChanges, changes, variables, recovery, madeAgain };
  if (!hasChanges && assign.preview) return planned;
  if (!hasChanges) {
    const outputs = await outputsOf(context, state, 'plan');
    await context.upload(Slot.OUTPUTS, outputs);
    if (assign.keepInventory) await context.upload(Slot.INVENTORY, await inventoryIn(context, state, 'plan'));
    if (needsChecks) await checkHealth(context, outputs);
    return planned;
  }
  const archive = assign.preview ? undefined : await packPlan(context, shown);
  const steps = [
    archive && context.upload(Slot.PLAN, archive),
    storeReadablePlan(context, reasons, first),
    shown && storePolicyInput(context, removalsIn(shown.resources), shown.json),
    shown && first.modules && storePlanDigest(context, shown.json, first.modules),
    shown && assign.preview && changes.outputs > 0 && storePlannedOutputs(context, shown.json),
  ].filter((step) => step instanceof Promise);
  // Wait for every step even if one fails, so that none is still running once the job has an outcome.
  await Promise.allSettled(steps);
  await Promise.all(steps);
  return planned;
}

export async function packPlan(context: JobContext, shown: ShownPlan | undefined): Promise<Buffer> {
  const { engine, workspace } = context;
  await workspace.saveSetup(engine.setup);
  await workspace.saveChanges(shown?.resources ?? []);
  return joinPlan(context, await workspace.packPlan());
}

/** Runs the engine's plan command, which saves the plan file. Resolves to whether the plan has changes. */
async function runPlan(context: JobContext, options: PlanOptions): Promise<boolean> {
  const { engine, workspace, progress } = context;
  const result = await engine.plan(workspace.planFile, options);
  context.flushLog();
  await refuseNeededLinks(context);
  refuseLoggedMocks(context);
  if (result.code !== 0 && result.code !== HAS_CHANGES) throw explainFailure('plan', result, progress);
  return result.code === HAS_CHANGES;
}

/**
 * Reads the saved plan as JSON, and adds its sensitive values to the secrets to mask, before any part of the plan is
 * logged or uploaded.
 */
async function readPlan(context: JobContext, showEnv: FirstPlan['showEnv']): Promise<ShownPlan> {
  const shown = await showPlan(context, showEnv);
  await learnSecretsOfPlan(context, shown.json);
  if (hasUnnamedVariables(context.progress)) await nameUndeclaredVariables(context, shown.json);
  if (context.assign.terragrunt) await unpinEphemeralInputs(context, shown.json);
  return shown;
}

/**
 * Returns true if a plan needs no apply, although the engine says that it has changes. If a data source can be read
 * only during the apply, the engine counts that read as a change in every plan. A drift check (`assign.routine`), which
 * looks for changes made outside Terrapulse, must not report the read as drift.
 */
function hasNothingToApply({ assign }: JobContext, { onlyReads, reads }: ShownPlan): boolean {
  return onlyReads && !assign.refreshOnly && (assign.routine || reads === 0);
}

/** Sends the plan to the Stack's webhooks, and uploads its JSON if the Stack asks for the JSON to be stored. */
async function review(context: JobContext, json: Buffer | undefined): Promise<void> {
  const { webhooks, keepJsonPlan } = context.assign;
  for (const webhook of webhooks) await callWebhook(context, webhook, json?.toString() ?? '{}');
  if (keepJsonPlan && json) await context.upload(Slot.JSON_PLAN, json);
}

/**
 * Uploads the plan's text, with secrets masked. The sentences in `reasons` are put above that text, and explain why a
 * plan that changes no resource still needs an apply.
 */
async function storeReadablePlan(
  context: JobContext,
  reasons: string[],
  { showEnv, readable }: FirstPlan,
): Promise<void> {
  const show = async (): Promise<string> => {
    const shown = await context.engine.showPlanAsText(context.workspace.planFile, showEnv);
    if (shown.code !== 0) throw explainFailure('plan', shown, context.progress);
    return shown.output;
  };
  const text = [...reasons, (await readable) ?? (await show())].join('\n');
  await context.upload(Slot.READABLE_PLAN, Buffer.from(await maskedPlan(context, text)));
}
