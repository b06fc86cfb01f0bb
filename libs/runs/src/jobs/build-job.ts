import {
  DEFAULT_BACKEND,
  editsState,
  keyOf,
  readsState,
  type Run,
  type RunOptions,
  type RunStatus,
} from '@terrapulse/api';
import { FailureError, MANAGED_BACKEND } from '@terrapulse/failures';
import { FORMATS, type Network } from '@terrapulse/platform';
import type { PolicyGate } from '@terrapulse/policies';
import type { JobSettings } from '@terrapulse/protocol';
import type { Job } from '@terrapulse/runners';
import { Applies, writerOf } from '@terrapulse/state';
import { DamagedError, type Content, type MemoryBudget, type Snapshot } from '@terrapulse/storage';
import { durationMs } from '@terrapulse/text';
import type { RunContext } from '../machine/state';
import { maskSlots } from './mask-slots';
import { repairSlots } from './repair-slots';
import { completePlanJob, identityOf } from './plan-job';
import {
  resourceListSlot,
  resultSlots,
  stateBeforeEditSlot,
  stateSlots,
  type DeliveryClaims,
  type UploadResources,
} from './uploads';

export interface JobResources extends UploadResources {
  network: Network;
  downloads: JobSettings['downloads'];
  memory: MemoryBudget;
  policies: Pick<PolicyGate, 'hasRules'>;
  /** The key with which the digests of plans are hashed. */
  secretKey: Buffer;
  /** True if all runners have the same work folder, as on the local platform. */
  sharesDisk: boolean;
}

/**
 * Clears the settings that only a plan uses. An apply takes `destroy` and `targets` from the saved plan, and runs the
 * exact engine version that made the plan.
 */
const FIXED_BY_THE_PLAN: JobSettings = { destroy: false, targets: [], engineConstraint: '' };

export function jobId(run: Run, kind: Job['kind']): string {
  return `${run.metadata.uid}/${kind.toLowerCase()}`;
}

/**
 * Builds the Run's current job: its settings, and its slots, which are the named files that the runner may download or
 * upload. A plan job has no slot for writing the state, and an apply job has no slot for replacing the plan.
 */
export async function buildJob(
  run: Run,
  status: RunStatus,
  context: Pick<RunContext, 'spec' | 'stack'>,
  resources: JobResources,
): Promise<Job> {
  const { files, states } = resources;
  const kind = status.job?.kind ?? 'Plan';
  const writer = writerOf(run);
  const { stack } = writer;
  const snapshot = async (): Promise<Snapshot> => required(await files.snapshots.get(run.metadata), 'snapshot');
  const logs = { log: files.readable.log(run), journal: files.readable.journal(run) };
  // The snapshot is the stored copy of the Run's inputs. A missing snapshot is not an error here, because a job that is
  // already running must still be able to deliver its results. A job that has not started yet fails later, when it
  // downloads its source.
  const [found, logOffset] = await Promise.all([files.snapshots.get(run.metadata), logs.log.size()]);
  const { settings: stored = {}, module, variables, forPlan } = found?.header ?? {};
  const identity = identityOf(run, status);
  const isOwn = identity === 'stack';
  // A preview's snapshot has no `forPlan`, because nothing of the apply's was ever put into it.
  const { inputs, masks = [] } = (isOwn ? undefined : forPlan) ?? found?.header ?? {};
  const { planOnly, ...planOptions } = optionsOf(status, stored);
  // Health checks are skipped when the Stack's services are not expected to be up afterwards. That is the case for a
  // destroy, a plan-only Run, and a recovery that imports only some of a killed apply's resources.
  const skipsHealthChecks = planOptions.destroy === true || planOnly === true || status.recovery?.complete === false;
  const worksBesideOthers = identity === 'preview' || readsState(status.options);
  const settings: JobSettings = {
    path: '.',
    ...stored,
    ...settingsFromCurrentSpec(context.spec, stored),
    module,
    downloads: resources.downloads,
    // A preview uses the Stack's folder where it can, because a plan may contain absolute paths.
    workDir: worksBesideOthers && resources.sharesDisk ? `${keyOf(stack)}_${run.metadata.name}` : keyOf(stack),
    workspace: writer.state.workspace,
    stateCommand: status.options?.stateCommand,
    origin: {
      namespace: stack.namespace,
      stack: stack.name,
      run: run.metadata.name,
      revision: status.revision,
      approver: status.approver,
    },
    healthChecks: skipsHealthChecks ? [] : stored.healthChecks,
    // The masks that are stored for a Stack include the credentials of its applies.
    masks: isOwn ? await files.masks.forJob(stack, masks, kind) : masks,
    logOffset,
  };
  const common = {
    id: jobId(run, kind),
    kind,
    inputs,
    network: resources.network,
    append: (stream: 'log' | 'journal', offset: number, bytes: Buffer) => logs[stream].append(offset, bytes),
  };
  const downloads: Job['downloads'] = {
    source: async () => storedFile((await snapshot()).openSource(), 'source'),
    variables: async () => Buffer.from(variables ?? (await snapshot()).header.variables),
  };
  if (kind === 'Plan') {
    const job = { ...common, settings: { ...settings, ...planOptions }, downloads, uploads: {} };
    return completePlanJob(job, { run, status, identity, header: found?.header, ...context }, resources);
  }
  const repairs = repairSlots(states, writer, status);
  const claims: DeliveryClaims = { ...writer, managed: status.backend === MANAGED_BACKEND };
  return {
    ...common,
    settings: { ...settings, ...FIXED_BY_THE_PLAN, engine: status.engine ?? {}, planJobId: jobId(run, 'Plan') },
    delivery: JSON.stringify({ ...claims, format: FORMATS.delivery }),
    downloads: {
      ...downloads,
      ...repairs.downloads,
      state: () => new Applies(states).open(writer),
      plan: () => storedFile(files.snapshots.openPlan(run.metadata), 'saved plan'),
    },
    uploads: {
      ...repairs.uploads,
      ...stateSlots(states, claims),
      ...(editsState(status.options) ? stateBeforeEditSlot(states, writer) : resultSlots(run, settings, resources)),
      ...resourceListSlot(run, status, resources),
      masks: maskSlots(stack, { getsStackMasks: true }, resources).upload,
    },
  };
}

/**
 * Returns the settings that come from the Stack's current spec and not from the Run's snapshot. These settings do not
 * affect what is planned. So if a user edits them while a plan waits for approval, the apply uses the new values.
 */
function settingsFromCurrentSpec(spec: RunContext['spec'], stored: JobSettings): JobSettings {
  const lockTimeoutMs = durationMs((spec?.backend ?? DEFAULT_BACKEND).lockTimeout);
  return { parallelism: spec?.engine?.parallelism, backend: { configJson: '{}', ...stored.backend, lockTimeoutMs } };
}

/**
 * Returns the options of the Run's plan. The options of a one-off Run, which a user creates, override the Stack's
 * `destroy` and `targets`.
 */
function optionsOf({ destroy, options = {} }: RunStatus, ofStack: JobSettings): RunOptions {
  if (destroy) return { destroy, targets: ofStack.targets };
  const hasOwnMode = options.refreshOnly === true || Boolean(options.replace?.length);
  return {
    ...options,
    destroy: options.destroy === true || (ofStack.destroy === true && !hasOwnMode),
    targets: options.targets?.length ? options.targets : ofStack.targets,
  };
}

/**
 * Opens a file of the Run for download. If the file is damaged or missing, for example because a bucket's expiry rule
 * removed it, this fails with PlanStale. That reason makes the Stack start a new Run, which stores its own files.
 * Retrying the download could not help.
 */
async function storedFile(opening: Promise<Content | undefined>, what: string): Promise<Pick<Content, 'stream'>> {
  const refuse = (cause: unknown): never => {
    if (!(cause instanceof DamagedError)) throw cause;
    throw new FailureError('PlanStale', { message: `The Run's ${what} cannot be read: ${cause.message}.` }, { cause });
  };
  const content = required(await opening.catch(refuse), what);
  async function* stream(): AsyncGenerator<Buffer> {
    try {
      yield* content.stream();
    } catch (error) {
      refuse(error);
    }
  }
  return { stream };
}

function required<T>(file: T | undefined, what: string): T {
  if (file !== undefined) return file;
  throw new FailureError('PlanStale', { message: `The Run's ${what} has been deleted from the store.` });
}
