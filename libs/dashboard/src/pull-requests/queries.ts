import {
  caveatsOf,
  isDestructive,
  previewsByUrgency,
  PULL_REQUESTS,
  pullRequestLabel,
  shownPreviews,
  totalPreviewChanges,
  webUrl,
  type PullRequest,
  type Ref,
  type StackPreview,
} from '@terrapulse/api';
import { isStoreError } from '@terrapulse/platform';
import { clipMiddle } from '@terrapulse/text';
import { MAX_MESSAGE } from '../objects/rows';
import type { Reader } from '../objects/reader';
import { ProblemError } from '../problem';
import type { PreviewRow, PullRequestRow, PullRequestsView, PullRequestView, StackPreviewRow } from '../views';

export async function pullRequestsView(reader: Reader): Promise<PullRequestsView> {
  const { objects, ...listed } = await reader.list(PULL_REQUESTS).catch(explainMissingCrd);
  return { ...listed, rows: newestFirst(objects).map(pullRequestRow) };
}

export async function pullRequestView(reader: Reader, ref: Ref): Promise<PullRequestView> {
  const request = await reader.get(PULL_REQUESTS, ref).catch(explainMissingCrd);
  if (!request)
    throw new ProblemError(
      'missing',
      `There is no pull request ${ref.name} in namespace ${ref.namespace}. It is removed once it is closed, or merged and applied.`,
    );
  const { message = '', url, baseBranch, head, consent, notice, failure, forgeFailure, merge } = request.status ?? {};
  return {
    ...pullRequestRow(request),
    message,
    forge: request.spec.forge,
    url: webUrl(url),
    baseBranch,
    head,
    consent,
    notice,
    failure,
    forgeFailure,
    merge,
    previews: previewsByUrgency(request.status).map(previewRow),
  };
}

/**
 * Returns a Stack's previews in the pull requests that the person may list, newest pull request first. Returns none if
 * the cluster has no PullRequests.
 */
export async function previewsOfStack(reader: Reader, { namespace, name }: Ref): Promise<StackPreviewRow[]> {
  const all = await reader.list(PULL_REQUESTS, namespace).then(
    ({ objects }) => objects,
    (error: unknown) => {
      if (isStoreError(error, 'Forbidden', 'UnknownKind')) return [];
      throw error;
    },
  );
  return newestFirst(all).flatMap((request) =>
    shownPreviews(request.status)
      .filter((preview) => preview.namespace === namespace && preview.name === name)
      .map((preview) => ({ pullRequest: pullRequestRow(request), preview: previewRow(preview) })),
  );
}

function explainMissingCrd(error: unknown): never {
  if (!isStoreError(error, 'UnknownKind')) throw error;
  throw new ProblemError('missing', "This cluster has no PullRequest CRD. Upgrade Terrapulse's chart and its CRDs.");
}

function newestFirst(all: PullRequest[]): PullRequest[] {
  return all.toSorted(
    (a, b) => b.metadata.creationTimestamp.localeCompare(a.metadata.creationTimestamp) || b.spec.number - a.spec.number,
  );
}

function pullRequestRow({ metadata, spec, status }: PullRequest): PullRequestRow {
  const { phase, title = '', author = '', message = '' } = status ?? {};
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    label: spec.repository + pullRequestLabel(spec),
    phase,
    title: clipMiddle(title, MAX_MESSAGE),
    author,
    message: clipMiddle(message, MAX_MESSAGE),
    changes: totalPreviewChanges(shownPreviews(status)),
    createdAt: metadata.creationTimestamp,
  };
}

function previewRow(preview: StackPreview): PreviewRow {
  const { uid, fingerprint, ...shown } = preview;
  const { changes } = shown;
  return { ...shown, isDestructive: changes !== undefined && isDestructive({ changes }), caveats: caveatsOf(preview) };
}
