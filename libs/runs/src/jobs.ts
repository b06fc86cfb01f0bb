import {
  DEFAULT_BACKEND,
  durationMs,
  FailureError,
  keyOf,
  MANAGED_BACKEND,
  type Run,
  type RunOptions,
  type RunStatus,
} from '@terrapulse/api';
import {
  FORMATS,
  refuseNewer,
  unlessNamespaceGone,
  type Limits,
  type Network,
  type RunFiles,
  type Snapshot,
} from '@terrapulse/platform';
import type { Job, UploadSlots } from '@terrapulse/runners';
import { Applies, hasMoreValuesThan, writerOf, type States, type Writer } from '@terrapulse/state';
import type { RunFacts } from './decision';

export interface JobResources {
  files: RunFiles;
  states: States;
  limits: Limits;
  network: Network;
}

/** All that is needed to take an apply's state. It travels in the delivery token, so a later release must read it too. */
interface Claims extends Writer {
  managed: boolean;
}

/** The control plane parses outputs and inventories, and a parsed value takes many times the room of its text. */
const MAX_PARSED_VALUES = 1_000_000;
/** Outputs are parsed without losing digits, which takes 35 bytes of heap for each byte of a string. */
const OUTPUTS_SHARE_OF_PLAN = 1 / 16;

export function jobId(run: Run, kind: Job['kind']): string {
  return `${run.metadata.uid}/${kind.toLowerCase()}`;
}

/** Says what a Run's job may read and write. A plan cannot write state, and an apply cannot replace its plan. */
export async function buildJob(
  run: Run,
  status: RunStatus,
  { spec, stack: object }: Pick<RunFacts, 'spec' | 'stack'>,
  resources: JobResources,
): Promise<Job> {
  const { files, states, limits } = resources;
  const kind = status.job?.kind ?? 'Plan';
  const writer = writerOf(run);
  const { stack } = writer;
  const snapshot = async (): Promise<Snapshot> => required(await files.getSnapshot(run.metadata), 'snapshot');
  // A job under way must be recognised even if its snapshot has since been deleted. A new one fails at its download.
  const [stored, logOffset] = await Promise.all([files.getSnapshot(run.metadata), files.log(run).size()]);
  const { path = '.', engine, engineVersion, module, terragrunt, backendSecrets, variables, masks = [] } = stored ?? {};
  const lockTimeoutMs = durationMs((spec?.backend ?? DEFAULT_BACKEND).lockTimeout);
  const { targets, destroy, healthChecks, ...extras } = stored?.extras ?? {};
  const options = optionsOf(status, { targets, destroy });
  const common = {
    id: jobId(run, kind),
    kind,
    workDir: keyOf(stack),
    path,
    workspace: writer.state.workspace,
    backend: { mode: 'Auto' as const, ...stored?.backend, secrets: backendSecrets, lockTimeoutMs },
    inputs: stored?.inputs,
    network: resources.network,
    module,
    terragrunt,
    parallelism: spec?.engine?.parallelism,
    // Nothing is expected to answer after a destroy, or because of a plan that is only for reading.
    extras: { ...extras, healthChecks: options.destroy || options.planOnly ? undefined : healthChecks },
    masks: await files.masksFor(stack, masks),
    logOffset,
    append: (stream: 'log' | 'journal', offset: number, bytes: Buffer) => files[stream](run).append(offset, bytes),
  };
  const inputs: Job['downloads'] = {
    source: async () => (await snapshot()).source,
    variables: async () => Buffer.from(variables ?? (await snapshot()).variables),
  };
  const maxBytes = limits.planBytes;
  const withRoom = (write: Promise<void>): Promise<void> => states.history.makingRoom(writer.state, write);
  const outputs = {
    maxBytes: Math.ceil(maxBytes * OUTPUTS_SHARE_OF_PLAN),
    store: (content: Buffer) => unlessNamespaceGone(withRoom(files.putOutputs(stack, parseable(content, 'outputs')))),
  };
  const kept = (what: 'json-plan' | 'inventory'): UploadSlots['inventory'] => ({
    maxBytes,
    store: (content: Buffer) =>
      unlessNamespaceGone(
        withRoom(files.putKept(run, what, what === 'inventory' ? parseable(content, what) : content)),
      ),
  });
  const results = { outputs, ...(extras.keepInventory && { inventory: kept('inventory') }) };
  if (kind === 'Plan') {
    const plan = { maxBytes, store: (content: Buffer) => withRoom(files.putPlan(run.metadata, content)) };
    const readablePlan = { maxBytes, store: (content: Buffer) => files.putReadablePlan(run, content) };
    const { leftLock, epoch, home } = await states.ledgers.read(stack);
    // Until a Run has used the state or a person has edited it, whatever is stored was brought in.
    const broughtIn = epoch === 0 && !home;
    const state = (): Promise<Buffer | undefined> =>
      broughtIn ? states.stored.readToAdopt(writer.state, limits.stateBytes) : states.stored.read(writer.state);
    return {
      ...common,
      engine: { name: engine },
      engineConstraint: engineVersion,
      options,
      routine: status.trigger === 'Drift' && object?.status?.settled !== undefined,
      limits,
      leftLock,
      downloads: { ...inputs, state },
      uploads: { plan, readablePlan, ...results, ...(extras.keepJsonPlan && { jsonPlan: kept('json-plan') }) },
    };
  }
  const claims: Claims = { ...writer, managed: status.backend === MANAGED_BACKEND };
  return {
    ...common,
    engine: status.engine ?? {},
    planJobId: jobId(run, 'Plan'),
    delivery: JSON.stringify({ ...claims, format: FORMATS.delivery }),
    downloads: {
      ...inputs,
      state: () => new Applies(states).read(writer),
      plan: async () => required(await files.getPlan(run.metadata), 'saved plan'),
    },
    uploads: { ...stateSlots(states, claims), ...results },
  };
}

/** What a one-off Run asks for wins over what its Stack does. */
function optionsOf({ destroy, options = {} }: RunStatus, standing: RunOptions): RunOptions {
  if (destroy) return { destroy, targets: standing.targets };
  const hasOwnMode = options.refreshOnly === true || Boolean(options.replace?.length);
  return {
    ...options,
    destroy: options.destroy === true || (standing.destroy === true && !hasOwnMode),
    targets: options.targets?.length ? options.targets : standing.targets,
  };
}

/** For an apply that no Run is following. Its state meets the same fence as any other. */
export function lateUploads(states: States, delivery: string): UploadSlots {
  const { format, ...claims } = JSON.parse(delivery) as Claims & { format?: number };
  refuseNewer('delivery', format, 'The delivery token');
  return stateSlots(states, claims);
}

function stateSlots(states: States, { managed, ...writer }: Claims): UploadSlots {
  const applies = new Applies(states);
  if (managed) return { state: { store: (content, sequence) => applies.write(writer, content, sequence) } };
  const why = "The engine could not write it to the module's backend.";
  return { rescuedState: { store: (content, sequence) => applies.keepAside(writer, content, sequence, why) } };
}

function parseable(json: Buffer, what: string): Buffer {
  if (!hasMoreValuesThan(json, MAX_PARSED_VALUES)) return json;
  throw new FailureError('LimitExceeded', {
    stage: 'outputs',
    message: `There are more than ${MAX_PARSED_VALUES.toLocaleString('en')} JSON values in the ${what}.`,
    hint: 'Give the module smaller outputs, or split it.',
  });
}

function required<T>(file: T | undefined, what: string): T {
  if (file !== undefined) return file;
  throw new FailureError('PlanStale', { message: `The Run's ${what} has been deleted from the store.` });
}
