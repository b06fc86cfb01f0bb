import {
  isPreviewUnderWay,
  keyOf,
  PULL_REQUEST_LABEL,
  RUN_FINALIZER,
  RUNS,
  type PullRequest,
  type PullRequestStatus,
  type StackPreview,
} from '@terrapulse/api';
import { earliest } from '@terrapulse/controller';
import { failure, FailureError, type Failure } from '@terrapulse/failures';
import { messageOf } from '@terrapulse/text';
import type { PreviewsOptions } from '../options';
import { afterFailure } from './failed-preview';
import { preparePreview, type PreparationContext } from './prepare-preview';

/** How many previews of one namespace's pull requests exist at once. Each keeps its inputs in the control plane's memory. */
const MAX_RUNS = 40;
/** How many Runs one reconcile starts, so that the first ones need not wait for the inputs of all the others. */
const STARTS_PER_PASS = 10;

/**
 * Starts the previews whose turn has come, which is when no Stack upstream has a preview under way. `write` stores a
 * status. The status names each Run before the Run is created, because a Run that it does not name is not admitted.
 */
export async function startPreviews(
  before: PullRequestStatus,
  context: Omit<PreparationContext, 'previews'> & { write: (status: PullRequestStatus) => Promise<void> },
  options: PreviewsOptions,
): Promise<{ status: PullRequestStatus; revisitAt?: number }> {
  const { graph, pullRequest, write } = context;
  const previews = new Map(before.stacks.map((preview) => [keyOf(preview), preview]));
  const current = (): PullRequestStatus => ({ ...before, stacks: [...previews.values()] });
  const isUnderWay = (key: string): boolean => {
    const other = previews.get(key);
    return other !== undefined && isPreviewUnderWay(other);
  };
  const room = Math.min(STARTS_PER_PASS, roomFor(pullRequest, before, options));
  const started: StackPreview[] = [];
  let hasProgressed = false;
  for (const preview of before.stacks.filter(({ state }) => state === 'Waiting')) {
    if (started.length >= room) break;
    const upstream = graph.allUpstreamOf(preview);
    // A Stack that is upstream of itself is in a cycle, which has no right order.
    const mustWait = !upstream.has(keyOf(preview)) && [...upstream].some(isUnderWay);
    if (mustWait || Date.parse(preview.retryAt ?? '') > Date.now()) continue;
    const attempt = { ...preview, retryAt: undefined, generation: options.stacks.get(preview)?.metadata.generation };
    const after = await preparePreview(attempt, { ...context, previews }, options).catch((error: unknown) =>
      afterFailure(attempt, failureOf(error), Date.now()),
    );
    previews.set(keyOf(after), after);
    if (after.state === 'Planning') started.push(after);
    hasProgressed ||= after.state !== 'Waiting';
  }

  const dropSnapshot = ({ namespace, run: name = '' }: StackPreview): void =>
    options.files.snapshots.dropFromMemory({ namespace, name });
  await write(current()).catch((error: unknown) => {
    started.forEach(dropSnapshot);
    throw error;
  });
  const create = async (preview: StackPreview): Promise<void> => {
    const { namespace, name } = pullRequest.metadata;
    const metadata = {
      namespace: preview.namespace,
      name: preview.run ?? '',
      labels: { [PULL_REQUEST_LABEL]: name },
      finalizers: [RUN_FINALIZER],
    };
    try {
      await options.store.create(RUNS, { metadata, spec: { stack: preview.name, preview: { namespace, name } } });
    } catch (error) {
      dropSnapshot(preview);
      previews.set(keyOf(preview), afterFailure({ ...preview, run: undefined }, failureOf(error), Date.now()));
    }
  };
  await Promise.all(started.map(create));
  const waiting = [...previews.values()].filter(({ state }) => state === 'Waiting');
  const retries = waiting.map(({ retryAt = '' }) => Date.parse(retryAt)).filter((at) => at > Date.now());
  return { status: current(), revisitAt: hasProgressed && waiting.length > 0 ? 0 : earliest(...retries) };
}

/** A pull request may always have one Run. The end of that Run wakes it, so it never waits for room unnoticed. */
function roomFor({ metadata }: PullRequest, status: PullRequestStatus, { pullRequests }: PreviewsOptions): number {
  const countOf = ({ stacks }: PullRequestStatus): number => stacks.filter(({ state }) => state === 'Planning').length;
  const others = pullRequests.group(metadata.namespace).filter((other) => other.metadata.uid !== metadata.uid);
  const total = others.reduce((sum, other) => sum + (other.status ? countOf(other.status) : 0), countOf(status));
  return Math.max(MAX_RUNS - total, countOf(status) === 0 ? 1 : 0);
}

function failureOf(error: unknown): Failure {
  return error instanceof FailureError
    ? error.failure
    : failure('StoreFailed', { stage: 'inputs', message: messageOf(error) });
}
