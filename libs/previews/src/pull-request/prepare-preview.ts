import { randomBytes } from 'node:crypto';
import {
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
  if (!allowsPreviewsFrom(stack, context.pullRequest.metadata.namespace)) return { ...preview, state: 'Unaffected' };
  const parsed = parseStackSpec(stack.spec);
  if (!parsed.valid) return skip("The Stack's spec is not valid.");
  const spec = parsed.value;
  const refusal = whyNotPreviewed(spec, preview);
  if (refusal !== undefined) return skip(refusal);
  const { lastRun, engine, pendingPlan, retry } = stack.status ?? {};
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
  // The Stack reads an output if another value for that output gives it other inputs.
  const differsWith = async (outputs: Map<string, Output[]>): Promise<boolean> =>
    (await resolve(outputs).catch(() => undefined))?.fingerprint !== inputs.fingerprint;
  const unknownOutputs: string[] = [];
  for (const [key, outputs] of plannedOutputs) {
    for (const output of outputs.filter(({ unknown }) => unknown)) {
      const probe = outputs.map((one) => (one === output ? { ...one, json: '"?"', text: '?' } : one));
      if (unknownOutputs.length < MAX_UNKNOWN_OUTPUTS && (await differsWith(new Map(plannedOutputs).set(key, probe))))
        unknownOutputs.push(`${key}.${output.name}`);
    }
  }
  const readsChanges = unknownOutputs.length > 0 || (changed.length > 0 && (await differsWith(new Map())));
  if (preview.cause === 'Outputs' && !readsChanges) return { ...preview, state: 'Unaffected', message: undefined };
  if (readsChanges) unknownOutputs.push(...changed.flatMap((other) => other.unknownOutputs ?? []));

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
    includesUnapplied: (pendingPlan ?? retry) && true,
    upstream: readsChanges ? changed.map(keyOf) : undefined,
    unknownOutputs: unknownOutputs.length > 0 ? [...new Set(unknownOutputs)].slice(0, MAX_UNKNOWN_OUTPUTS) : undefined,
  };
}

function changesOutputs({ state, changes }: StackPreview): boolean {
  return state === 'Planned' && Boolean(changes?.outputs);
}

function whyNotPreviewed(spec: StackSpec, preview: StackPreview): string | undefined {
  if (!mayBePreviewed(spec, preview))
    return 'It reads outputs that change. To preview it, give it read-only credentials in spec.planAs.';
  if (preview.cause === 'Outputs' && spec.engine?.terragrunt)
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
