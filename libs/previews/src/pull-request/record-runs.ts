import {
  ALLOW_PREVIEWS_ANNOTATION,
  allowsPreviewsFrom,
  describeFindings,
  isFinal,
  keyOf,
  RUNS,
  type PullRequestStatus,
  type Run,
  type RunStatus,
  type StackPreview,
} from '@terrapulse/api';
import { clip } from '@terrapulse/text';
import type { PreviewsOptions } from '../options';
import { MAX_STACKS } from './examine';
import { afterFailure } from './failed-preview';
import type { OutputGraph } from './output-graph';
import { waitingAgain } from './round';

/**
 * Copies the results of the previews' Runs into the status. If a preview changes outputs, the Stacks that read them are
 * added, or planned again. `from` is the pull request's namespace. `followsBase` tells by a Stack's uid whether it is to be planned from the merged source.
 */
export async function recordRuns(
  status: PullRequestStatus,
  { from, graph, followsBase }: { from: string; graph: OutputGraph; followsBase: (uid: string) => boolean },
  { store, runs }: Pick<PreviewsOptions, 'store' | 'runs'>,
): Promise<PullRequestStatus> {
  const previews = new Map(status.stacks.map((preview) => [preview.uid, preview]));
  for (const before of status.stacks) {
    if (previews.get(before.uid)?.state !== 'Planning') continue;
    const ref = { namespace: before.namespace, name: before.run ?? '' };
    const after = withRun(before, runs.get(ref) ?? (await store.get(RUNS, ref)), Date.now());
    previews.set(after.uid, after);
    if (after.state !== 'Planned' || !after.changes?.outputs) continue;
    const upstream = graph.allUpstreamOf(after);
    // Leave out a reader that is also upstream. The Stacks form a cycle, and would plan each other again for ever.
    const readers = graph.readersOf(after).filter((reader) => !upstream.has(keyOf(reader.metadata)));
    const granted = readers.filter((reader) => allowsPreviewsFrom(reader, from));
    // Without a grant, not even a Stack's name appears on another namespace's forge.
    if (granted.length < readers.length) {
      const note = `Its outputs are also read by Stacks in other namespaces (${readers.length - granted.length}). To be previewed, they must list ${from} in their annotation ${ALLOW_PREVIEWS_ANNOTATION}.`;
      previews.set(after.uid, { ...after, message: [after.message, note].filter(Boolean).join(' ') });
    }
    for (const { metadata } of granted) {
      const { namespace, name, uid } = metadata;
      const added = {
        namespace,
        name,
        uid,
        cause: 'Outputs',
        followsBase: followsBase(uid) || undefined,
        state: 'Waiting',
      } as const;
      if (previews.has(uid) || previews.size < MAX_STACKS) previews.set(uid, waitingAgain(previews.get(uid) ?? added));
      else previews.set(after.uid, { ...after, message: 'Too many Stacks read its outputs for all to be previewed.' });
    }
  }
  return { ...status, stacks: [...previews.values()] };
}

/** Pure. `run` is undefined if it was deleted, or if the control plane stopped before it had created the Run. */
function withRun(preview: StackPreview, run: Run | undefined, now: number): StackPreview {
  const { phase, failure, plan } = run?.status ?? {};
  if (run && !isFinal(phase)) return { ...preview, message: failure && clip(failure.message, 500) };
  if (phase !== 'Succeeded')
    return failure ? afterFailure(preview, failure, now) : { ...waitingAgain(preview), retries: preview.retries };
  return {
    ...preview,
    state: 'Planned',
    message: remarksOn(run?.status),
    heldByPolicy: plan?.policyHold === undefined ? undefined : true,
    retries: undefined,
    changes: plan?.changes,
    fingerprint: plan?.fingerprint,
    shownAt: plan?.fingerprint === preview.fingerprint ? preview.shownAt : undefined,
  };
}

/** Returns what a reviewer should know besides the plan: why it will be held, and what Policies warn of. */
function remarksOn({ plan, policy }: Partial<RunStatus> = {}): string | undefined {
  const warnings = policy?.findings.filter(({ effect }) => effect === 'Warn') ?? [];
  const remarks = [
    plan?.hold && clip(`After the merge, a person will have to approve the plan. ${plan.hold}`, 500),
    warnings.length > 0 && clip(`Warning from ${describeFindings(warnings)}`, 400),
  ];
  return remarks.filter(Boolean).join(' ') || undefined;
}
