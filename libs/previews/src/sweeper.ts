import {
  groupOfPreviews,
  isCleanedUp,
  keyOf,
  PULL_REQUEST_LABEL,
  PULL_REQUESTS,
  refOf,
  RUNS,
  STORED_BYTES_ANNOTATION,
  type PullRequest,
} from '@terrapulse/api';
import { WorkQueue, type Reconcile } from '@terrapulse/controller';
import type { PreviewsOptions } from './options';

/** Sweeps are put off for this long, so that one sweep deals with a burst of Runs that end. */
const DELAY_MS = 1000;

/**
 * Deletes the ended previews that their PullRequest no longer names, with their logs, plans and planned outputs. It
 * counts the size of the others in the storage budget.
 */
export class Sweeper {
  private readonly options: PreviewsOptions;
  private readonly queue: WorkQueue;

  constructor(options: PreviewsOptions) {
    const { runs, pullRequests, logger, telemetry } = options;
    this.options = options;
    this.queue = new WorkQueue({ name: 'preview-sweep', concurrency: 2, logger, telemetry, reconcile: this.sweep });
    runs.onChange(({ object }) => {
      if (object.spec.preview && isCleanedUp(object)) this.queue.addWithin(keyOf(object.spec.preview), DELAY_MS);
    });
    pullRequests.onChange(({ object, previous, deleted }) => {
      const named = runsNamedBy(deleted ? undefined : object);
      if ([...runsNamedBy(previous)].some((run) => !named.has(run)))
        this.queue.addWithin(keyOf(object.metadata), DELAY_MS);
    });
  }

  /** Starts by sweeping up after whatever happened while no control plane was the leader. */
  async start(): Promise<void> {
    this.queue.start();
    const previews = await this.options.store.list(RUNS, { withLabel: PULL_REQUEST_LABEL, cached: true });
    for (const { spec } of previews) if (spec.preview) this.queue.add(keyOf(spec.preview));
  }

  stop(): Promise<void> {
    return this.queue.stop();
  }

  private readonly sweep: Reconcile = async (key) => {
    const { store, runs, files, budget } = this.options;
    const ref = refOf(key);
    // List the Runs before reading the PullRequest. A Run is named before it is created, so no new Run looks unwanted.
    const labelled = await store.list(RUNS, { withLabel: `${PULL_REQUEST_LABEL}=${ref.name}` });
    const all = new Map([...runs.group(groupOfPreviews(ref)), ...labelled].map((run) => [run.metadata.uid, run]));
    const named = runsNamedBy(await store.get(PULL_REQUESTS, ref));
    let bytes = 0;
    for (const run of all.values()) {
      if (!run.spec.preview || keyOf(run.spec.preview) !== key || !isCleanedUp(run)) continue;
      if (named.has(keyOf(run.metadata))) bytes += Number(run.metadata.annotations?.[STORED_BYTES_ANNOTATION]) || 0;
      else {
        await Promise.all([files.readable.delete(run), files.deletePlannedOutputs(run.metadata)]);
        await store.delete(RUNS, run.metadata);
      }
    }
    budget.record('plans', ref, bytes);
    return {};
  };
}

function runsNamedBy(pullRequest: PullRequest | undefined): Set<string> {
  return new Set(
    pullRequest?.status?.stacks.flatMap(({ namespace, run }) => (run ? keyOf({ namespace, name: run }) : [])),
  );
}
