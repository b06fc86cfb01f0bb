import { FailureError, keyOf, MANAGED_BACKEND, stackOf, type Run, type RunStatus } from '@terrapulse/api';
import type { Limits, RunFiles, Snapshot } from '@terrapulse/platform';
import type { Job } from '@terrapulse/runners';
import type { States } from '@terrapulse/state';

export interface JobResources {
  files: RunFiles;
  states: States;
  limits: Limits;
}

export function jobId(run: Run, kind: Job['kind']): string {
  return `${run.metadata.uid}/${kind.toLowerCase()}`;
}

/** Says what a Run's job may read and write. A plan cannot write state, and an apply cannot replace its plan. */
export async function buildJob(run: Run, status: RunStatus, kind: Job['kind'], resources: JobResources): Promise<Job> {
  const { files, states, limits } = resources;
  const stack = stackOf(run);
  const log = files.log(run);
  const snapshot = async (): Promise<Snapshot> => required(await files.getSnapshot(run.metadata), 'snapshot');
  // A job under way must be recognised even if its snapshot has since been deleted. A new one fails at its download.
  const [stored, logOffset] = await Promise.all([files.getSnapshot(run.metadata), log.size()]);
  const { path = '.', engine } = stored ?? {};
  const common = {
    id: jobId(run, kind),
    kind,
    workDir: keyOf(stack),
    path,
    logOffset,
    appendLog: (offset: number, bytes: Buffer) => log.append(offset, bytes),
  };
  const downloads: Job['downloads'] = {
    source: async () => (await snapshot()).source,
    variables: async () => Buffer.from((await snapshot()).variables),
    state: () => states.read(stack),
  };
  const maxBytes = limits.planBytes;
  const outputs = { maxBytes, store: (content: Buffer) => files.putOutputs(stack, content) };
  if (kind === 'Plan') {
    const plan = { maxBytes, store: (content: Buffer) => files.putPlan(run.metadata, content) };
    const readablePlan = { maxBytes, store: (content: Buffer) => files.putReadablePlan(run, content) };
    return { ...common, engine: { name: engine }, downloads, uploads: { plan, readablePlan, outputs } };
  }
  const state = { store: (content: Buffer) => states.write(run, content) };
  const rescuedState = { store: (content: Buffer) => refuseAfter(states.keepAside(run, content)) };
  return {
    ...common,
    engine: status.engine ?? {},
    planJobId: jobId(run, 'Plan'),
    downloads: { ...downloads, plan: async () => required(await files.getPlan(run.metadata), 'saved plan') },
    uploads: status.backend === MANAGED_BACKEND ? { state, outputs } : { rescuedState, outputs },
  };
}

/** Keeping state aside is a failure of the Run, and this one says where the state went. */
async function refuseAfter(kept: Promise<string>): Promise<never> {
  const message = `The engine could not write its state to the module's backend, so it was kept in Secret ${await kept}.`;
  throw new FailureError('StateConflict', { message });
}

function required<T>(file: T | undefined, what: string): T {
  if (file !== undefined) return file;
  throw new FailureError('PlanStale', { message: `The Run's ${what} has been deleted from the store.` });
}
