import {
  caveatsOf,
  isDestructive,
  keyOf,
  previewsByUrgency,
  PULL_REQUEST_LABEL,
  PULL_REQUESTS,
  pullRequestLabel,
  RUNS,
  shownPreviews,
  totalPreviewChanges,
  webUrl,
  type PolicyFinding,
  type PullRequest,
  type Ref,
  type StackPreview,
} from '@terrapulse/api';
import { isStoreError } from '@terrapulse/platform';
import { clipMiddle } from '@terrapulse/text';
import { MAX_MESSAGE } from '../objects/rows';
import type { Reader } from '../objects/reader';
import { objectionsTo } from '../policies/queries';
import { explainMissingCrd, ProblemError } from '../problem';
import type { PreviewRow, PullRequestRow, PullRequestsView, PullRequestView, StackPreviewRow } from '../views';

export async function pullRequestsView(reader: Reader): Promise<PullRequestsView> {
  const { objects, namespace } = await reader.list(PULL_REQUESTS).catch(explainMissingCrd(PULL_REQUESTS));
  return { namespace, rows: newestFirst(objects).map(pullRequestRow) };
}

export async function pullRequestView(reader: Reader, ref: Ref): Promise<PullRequestView> {
  const request = await reader.get(PULL_REQUESTS, ref).catch(explainMissingCrd(PULL_REQUESTS));
  if (!request)
    throw new ProblemError(
      'missing',
      `There is no pull request ${ref.name} in namespace ${ref.namespace}. It is removed once it is closed, or merged and applied.`,
    );
  const { message = '', url, baseBranch, head, consent, notice, failure, forgeFailure, merge } = request.status ?? {};
  const previews = previewsByUrgency(request.status);
  const findings = await findingsOf(reader, request);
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
    previews: previews.map((preview) => ({
      ...previewRow(preview),
      findings: findings.get(keyOf({ ...preview, name: preview.run ?? '' })),
    })),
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

/** Returns the denials and holds of the previews' Runs that the person may list, by the Run's key. */
async function findingsOf(
  reader: Reader,
  { metadata, status }: PullRequest,
): Promise<Map<string, PolicyFinding[] | undefined>> {
  const namespaces = new Set(shownPreviews(status).flatMap(({ namespace, run }) => (run ? namespace : [])));
  const withLabel = `${PULL_REQUEST_LABEL}=${metadata.name}`;
  const found = await Promise.all(
    [...namespaces].map(async (namespace) => {
      const needs = { verb: 'list', type: RUNS, namespace } as const;
      if (!(await reader.may(needs))) return [];
      return reader.shared(needs, {
        // A preview is judged before the pull request's status gives its result.
        key: `findings ${metadata.uid} ${metadata.resourceVersion} ${namespace}`,
        read: async () => {
          const runs = await reader.caller.store.list(RUNS, { namespace, withLabel });
          return runs.map((run) => [keyOf(run.metadata), objectionsTo(run)?.findings] as const);
        },
      });
    }),
  );
  return new Map(found.flat());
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
