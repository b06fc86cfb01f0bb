import { keyOf, PULL_REQUESTS, RUNS, STACKS, type PullRequest, type Ref, type Run } from '@terrapulse/api';
import { isStoreError } from '@terrapulse/platform';
import { commandFor, messageOf } from '@terrapulse/text';
import type { Connection } from '../connection/connection';
import { withConnectionFlags } from '../connection/suggested-commands';
import { unlessForbidden } from './forbidden';
import { findObject, findRun } from './lookup';

/**
 * Lists the PullRequests of one namespace, or of all. If the cluster's CRDs or roles are from a release that had no
 * PullRequests, throws an error that says how to update them.
 */
export async function listPullRequests({ store }: Connection, namespace: string | undefined): Promise<PullRequest[]> {
  try {
    return await store.list(PULL_REQUESTS, { namespace });
  } catch (cause) {
    if (isStoreError(cause, 'UnknownKind'))
      throw new Error("This cluster has no PullRequest CRD. Upgrade Terrapulse's chart and its CRDs.", { cause });
    if (isStoreError(cause, 'Forbidden'))
      throw new Error(`${messageOf(cause)}\nThe viewer role of an up-to-date chart may read PullRequests.`, { cause });
    throw cause;
  }
}

/** Returns the namespace's PullRequest that has this number or name. Throws unless there is exactly one. */
export async function findPullRequest(connection: Connection, wanted: string): Promise<PullRequest> {
  const { namespace, description } = connection;
  const found = onlyOne(matching(await listPullRequests(connection, namespace), wanted), wanted);
  if (found) return found;
  const message = `There is no pull request ${wanted} in namespace ${namespace} (${description}). It is removed once it is closed, or merged and applied. \`terrapulse previews -A\` lists the others.`;
  throw new Error(withConnectionFlags(message, connection));
}

/** Like `findRun`. If `pr` is set, `name` must be a Stack, and the result is its preview for that pull request. */
export async function findRunOrPreview(connection: Connection, name: string, pr: string | undefined): Promise<Run> {
  if (pr === undefined) return findRun(connection, name);
  const stack = { namespace: connection.namespace, name };
  const request = await pullRequestFor(connection, stack, pr);
  const preview = request.status?.stacks.find((each) => keyOf(each) === keyOf(stack));
  const run = preview?.run && (await connection.store.get(RUNS, { namespace: stack.namespace, name: preview.run }));
  if (run) return run;
  if (!preview) await findObject(connection, STACKS, name);
  const why = !preview
    ? request.status?.message
    : preview.run
      ? `Its Run ${preview.run} does not exist.`
      : `It is ${preview.state}. ${preview.failure?.message ?? preview.message ?? ''}`;
  const sentences = [
    `Stack ${keyOf(stack)} has no preview for pull request ${pr}.`,
    why?.trim(),
    `See ${commandFor('previews', request.metadata)}.`,
  ];
  throw new Error(withConnectionFlags(sentences.filter(Boolean).join(' '), connection));
}

/** Prefers a pull request that lists the Stack. It may be in another namespace, if the Stack reads outputs from there. */
async function pullRequestFor(connection: Connection, stack: Ref, wanted: string): Promise<PullRequest> {
  const pick = (all: PullRequest[] = []): PullRequest | undefined =>
    onlyOne(
      matching(all, wanted).filter(({ status }) => status?.stacks.some((each) => keyOf(each) === keyOf(stack))),
      wanted,
    );
  return (
    pick(await listPullRequests(connection, stack.namespace)) ??
    pick(await unlessForbidden(connection.store.list(PULL_REQUESTS, {}))) ??
    findPullRequest(connection, wanted)
  );
}

function matching(all: PullRequest[], wanted: string): PullRequest[] {
  const number = /^[#!]?(\d+)$/.exec(wanted)?.[1];
  return all.filter(({ metadata, spec }) => metadata.name === wanted || spec.number === Number(number));
}

function onlyOne(found: PullRequest[], wanted: string): PullRequest | undefined {
  if (found.length <= 1) return found[0];
  const choices = found.map(({ metadata, spec }) => `${metadata.name} (${spec.repository})`);
  throw new Error(`Several pull requests match ${wanted}. Give one of these names instead: ${choices.join(', ')}.`);
}
