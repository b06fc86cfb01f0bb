import { canonicalJson, sha256, type GitSpec, type PreviewsSpec, type Stack, type StackSpec } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { locateForge, type ForgeLocation } from '@terrapulse/forges';
import { readFluxSource } from '@terrapulse/inputs';
import type { PreviewsOptions } from '../options';

/** What makes Stacks share one connection to a forge, and one PullRequest for each pull request. */
export interface RepositorySettings extends ForgeLocation {
  namespace: string;
  secretName: string;
  checkName: string;
}

/** One Stack's interest in the pull requests of a repository. */
export interface Subscription {
  stack: Stack;
  spec: StackSpec & { previews: PreviewsSpec };
  settings: RepositorySettings;
  git: GitSpec;
  /**
   * True if git fetches with the forge's credential. That is the case for a Flux source, whose own Secret may belong to
   * another namespace.
   */
  usesForgeCredential: boolean;
}

/** The branch that Flux's source controller follows if a GitRepository names no ref. */
const FLUX_DEFAULT_BRANCH = 'master';

/** Works out which repository a Stack's previews are for. Throws a FailureError if that cannot be told. */
export async function subscribe(
  stack: Stack,
  spec: Subscription['spec'],
  options: Pick<PreviewsOptions, 'store' | 'namespaces'>,
): Promise<Subscription> {
  const { namespace } = stack.metadata;
  const { forge: kind, apiUrl, secretRef, checkName } = spec.previews;
  const git = spec.source.git ?? (await gitSpecOfFlux(namespace, spec, options));
  const location = locateForge({ kind, gitUrl: git.url, apiUrl });
  const settings = { ...location, namespace, secretName: secretRef.name, checkName };
  return { stack, spec, settings, git, usesForgeCredential: spec.source.git === undefined };
}

/** Returns the id that a repository's PullRequests have in their name and in `REPOSITORY_LABEL`. */
export function repositoryIdOf({ kind, apiUrl, repository, secretName, checkName }: RepositorySettings): string {
  return sha256(canonicalJson([kind, apiUrl, repository.toLowerCase(), secretName, checkName])).slice(0, 8);
}

/** Whether a merge into `branch` changes what the Stack runs. A Stack that is pinned to a tag or a commit follows none. */
export function follows({ git }: Subscription, branch: string, defaultBranch: string): boolean {
  return git.tag === undefined && git.commit === undefined && (git.branch ?? defaultBranch) === branch;
}

async function gitSpecOfFlux(
  from: string,
  { source: { flux } }: StackSpec,
  options: Pick<PreviewsOptions, 'store' | 'namespaces'>,
): Promise<GitSpec> {
  const {
    url,
    ref = {},
    recurseSubmodules = false,
  } = (flux && (await readFluxSource(flux, { ...options, from })).spec) ?? {};
  if (url === undefined) throw new FailureError('InvalidSpec', { message: 'The GitRepository has no spec.url.' });
  // Flux prefers `commit` to `name`, `name` to `semver` and `tag`, and all of them to `branch`.
  const named = ref.name === undefined ? undefined : /^refs\/heads\/(.+)$/.exec(ref.name)?.[1];
  const pinned = ref.commit ?? (named === undefined ? (ref.name ?? ref.semver ?? ref.tag) : undefined);
  const branch = named ?? ref.branch ?? FLUX_DEFAULT_BRANCH;
  return { url, branch, tag: pinned, interval: '1m', submodules: recurseSubmodules, lfs: false, history: false };
}
