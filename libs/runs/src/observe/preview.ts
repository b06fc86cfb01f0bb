import {
  mayBePreviewed,
  PULL_REQUESTS,
  stackOf,
  stateTargetOf,
  type PullRequest,
  type Run,
  type Stack,
  type StackPreview,
  type StackSpec,
} from '@terrapulse/api';
import type { Cache } from '@terrapulse/controller';
import type { Store } from '@terrapulse/platform';
import type { RunFiles } from '@terrapulse/storage';
import type { Admission } from '../machine/state';

export interface PreviewSources {
  store: Store;
  stacks: Cache<Stack>;
  /** Grouped by namespace. */
  pullRequests: Cache<PullRequest>;
  files: RunFiles;
}

/**
 * Returns what a preview may do, or undefined if it may not work. A preview works only while its PullRequest names it,
 * and users cannot write that kind. Whatever the Run's spec says, a preview only plans.
 */
export async function readPreviewAdmission(
  run: Run,
  spec: StackSpec | undefined,
  { store, stacks, pullRequests, files }: PreviewSources,
): Promise<Admission | undefined> {
  const { metadata, status } = run;
  const { preview } = run.spec;
  const stack = stacks.get(stackOf(run));
  if (!preview || !stack || !spec || stack.metadata.deletionTimestamp) return undefined;
  const entryIn = (pullRequest: PullRequest | undefined): StackPreview | undefined =>
    pullRequest?.status?.stacks.find((entry) => entry.run === metadata.name && entry.uid === stack.metadata.uid);
  const entry = entryIn(pullRequests.get(preview)) ?? entryIn(await store.get(PULL_REQUESTS, preview));
  if (entry?.state !== 'Planning' || !mayBePreviewed(spec, entry)) return undefined;
  return {
    trigger: 'Preview',
    revision: entry.revision ?? '',
    target: stateTargetOf(stack.metadata.name, spec),
    basis: status ? status.basis : (await files.snapshots.get(metadata))?.header.basis,
    options: { planOnly: true },
    planAs: spec.planAs && 'Reader',
  };
}
