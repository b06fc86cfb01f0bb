import { randomBytes } from 'node:crypto';
import {
  ALLOW_PREVIEWS_ANNOTATION,
  allowsPreviewsFrom,
  fitName,
  keyOf,
  mayBePreviewed,
  parseOutputs,
  parseStackSpec,
  type Output,
  type PullRequest,
  type Stack,
  type StackPreview,
  type StackSpec,
} from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { basisOf, type Merge, type ResolvedInputs } from '@terrapulse/inputs';
import type { PreviewsOptions } from '../options';
import type { OutputGraph } from './output-graph';

export interface PreparationContext {
  pullRequest: PullRequest;
  /** The pull request's previews, by the key of their Stack. */
  previews: Map<string, StackPreview>;
  graph: OutputGraph;
  /** Returns the merged source, or undefined for a Stack that does not follow the pull request's base branch. */
  mergeOf: (stack: Stack) => Promise<Merge | undefined>;
}

const MAX_UNKNOWN_OUTPUTS = 10;

/**
 * Decides what becomes of a preview whose turn has come. If the result is `Planning`, its Run's snapshot has been
 * stored, and the caller must create the Run. Throws a FailureError if the Stack's inputs cannot be had.
 */
export async function preparePreview(
  preview: StackPreview,
  context: PreparationContext,
  options: PreviewsOptions,
): Promise<StackPreview> {
  const skip = (message: string): StackPreview => ({ ...preview, state: 'Skipped', message });
  const stack = options.stacks.get(preview);
  if (stack?.metadata.uid !== preview.uid || stack.metadata.deletionTimestamp)
    return skip('The Stack has been deleted.');
  const parsed = parseStackSpec(stack.spec);
  if (!parsed.valid) return skip("The Stack's spec is not valid.");
  const spec = parsed.value;
  const refusal = whyNotPreviewed(stack, spec, { ...preview, from: context.pullRequest.metadata.namespace });
  if (refusal !== undefined) return skip(refusal);
  const { lastRun, engine } = stack.status ?? {};
  if (lastRun?.phase === 'Applying')
    return { ...preview, message: `Waiting for Run ${lastRun.name} to finish its apply.` };

  const upstream = context.graph.upstreamOf(stack).map(({ metadata }) => metadata);
  const changed = upstream.flatMap((ref) => context.previews.get(keyOf(ref)) ?? []).filter(changesOutputs);
  const plannedOutputs = await readPlannedOutputs(changed, options);
  const merge = await context.mergeOf(stack);
  const resolve = async (outputs: Map<string, Output[]>): Promise<ResolvedInputs> => {
    const request = { stack: stack.metadata, spec, upstream, preview: { plannedOutputs: outputs } };
    const found = await options.inputs.resolveForPreview(request, merge?.after);
    if (found.state === 'resolved') return found;
    if (found.state === 'failed') throw new FailureError(found.failure.reason, found.failure);
    throw new FailureError('SourceUnreachable', { message: "The Stack's own source has not been fetched yet." });
  };
  const inputs = await resolve(plannedOutputs);
  // An output matters to the Stack if leaving out its planned value changes the Stack's inputs.
  const matters = async (isLeftOut: (key: string, output: Output) => boolean): Promise<boolean> => {
    const rest = [...plannedOutputs].map(([key, all]) => [key, all.filter((one) => !isLeftOut(key, one))] as const);
    return (await resolve(new Map(rest)).catch(() => undefined))?.fingerprint !== inputs.fingerprint;
  };
  const readsChanges = changed.length > 0 && (await matters(() => true));
  if (preview.cause === 'Outputs' && !readsChanges) return { ...preview, state: 'Unaffected', message: undefined };
  const unknownOutputs = readsChanges ? changed.flatMap(({ unknownOutputs: inherited = [] }) => inherited) : [];
  for (const [key, outputs] of plannedOutputs)
    for (const output of outputs.filter(({ unknown }) => unknown))
      if (unknownOutputs.length < MAX_UNKNOWN_OUTPUTS && (await matters((_, one) => one === output)))
        unknownOutputs.push(`${key}.${output.name}`);

  const run = `${fitName(preview.name, 34)}-pr${context.pullRequest.spec.number}-${randomBytes(3).toString('hex')}`;
  const { header, source } = await inputs.snapshot();
  const snapshot = {
    header: { ...header, engine: header.engine ?? engine?.name, basis: basisOf(stack, spec, inputs) },
    source,
  };
  await options.files.snapshots.putInMemory({ namespace: preview.namespace, name: run }, snapshot);
  return {
    ...preview,
    state: 'Planning',
    message: undefined,
    retryAt: undefined,
    run,
    revision: inputs.revision,
    upstream: readsChanges ? changed.map(keyOf) : undefined,
    unknownOutputs: unknownOutputs.length > 0 ? [...new Set(unknownOutputs)].slice(0, MAX_UNKNOWN_OUTPUTS) : undefined,
  };
}

function changesOutputs({ state, changes }: StackPreview): boolean {
  return state === 'Planned' && Boolean(changes?.outputs);
}

/** `from` is the pull request's namespace. */
function whyNotPreviewed(
  stack: Stack,
  spec: StackSpec,
  { cause, from }: StackPreview & { from: string },
): string | undefined {
  if (!allowsPreviewsFrom(stack, from))
    return `It reads outputs that change. To preview it, add ${from} to its annotation ${ALLOW_PREVIEWS_ANNOTATION}.`;
  if (!mayBePreviewed(spec))
    return 'It reads outputs that change. To preview it, give it read-only credentials in spec.planAs.';
  if (cause === 'Outputs' && spec.engine?.terragrunt)
    return 'It may read outputs that change, but Terragrunt takes them from the state, where the planned values are not.';
  return undefined;
}

async function readPlannedOutputs(
  previews: StackPreview[],
  { files }: PreviewsOptions,
): Promise<Map<string, Output[]>> {
  const outputs = new Map<string, Output[]>();
  for (const preview of previews) {
    const document = await files.getPlannedOutputs({ namespace: preview.namespace, name: preview.run ?? '' });
    if (document === undefined) {
      throw new FailureError('InputMissing', {
        message: `The planned outputs of Stack ${keyOf(preview)} have been deleted.`,
        hint: 'Comment `terrapulse plan` on the pull request.',
      });
    }
    outputs.set(keyOf(preview), parseOutputs(document));
  }
  return outputs;
}
