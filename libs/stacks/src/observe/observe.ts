import {
  DEFAULT_SCHEDULING,
  describeProblem,
  isLastRun,
  keyOf,
  nextOneOff,
  parseStackSpec,
  REFRESH_REQUESTED_AT_ANNOTATION,
  REQUESTED_AT_ANNOTATION,
  runNumber,
  type Ref,
  type Run,
  type Stack,
  type StackSpec,
} from '@terrapulse/api';
import type { Cache } from '@terrapulse/controller';
import { failure } from '@terrapulse/failures';
import { basisOf, type Inputs, type Resolution } from '@terrapulse/inputs';
import type { Store } from '@terrapulse/platform';
import { pendingRepairs, type Ledger } from '@terrapulse/state';
import { listRuns, type RunFiles } from '@terrapulse/storage';
import { approvedPlanIdOf } from '../decide/active-run';
import type { StackFacts } from '../decide/decision';
import { destroyInputsOf } from '../deletion/destroy-inputs';
import { dependencyToAwait } from '../dependencies/blockers';
import type { DependencyGraph, Upstream } from '../dependencies/graph';
import type { ExclusiveRuns } from './exclusive-runs';

export interface ObserveOptions {
  store: Store;
  /** The Runs that are under way, grouped by the key of their Stack. */
  runs: Cache<Run>;
  files: RunFiles;
  inputs: Pick<Inputs, 'resolve' | 'forget'>;
  dependencies: DependencyGraph;
  /** Whether the rules of the Policies that cover the Stack no longer have this hash. */
  haveRulesChanged: (stack: Ref, rulesHash: string) => Promise<boolean>;
  /** Whether retries and drift checks start on a timer. False under the command `terrapulse serve --once`. */
  retries: boolean;
}

/** What the steps before `observe` have found out about a Stack. */
export interface Known extends ExclusiveRuns, Pick<StackFacts, 'stack' | 'state' | 'blocked'> {
  ledger: Ledger;
}

export interface Observed {
  facts: StackFacts;
  /** The spec with its defaults filled in. Unset if the spec is not valid. */
  spec: StackSpec | undefined;
  ledger: Ledger;
}

/** Reads the rest of the facts that `decide` needs. It writes nothing to the store. */
export async function observe(known: Known, options: ObserveOptions): Promise<Observed> {
  const { stack, runs, takenName, ledger, state, blocked } = known;
  const { store, files, dependencies, retries } = options;
  const { metadata } = stack;
  const destroy = metadata.deletionTimestamp === undefined ? undefined : true;
  // Read the dependencies' statuses before their outputs. If a dependency's status says Ready, the outputs that are
  // read afterwards are then at least as new as that status.
  const upstream = dependencies.upstreamOf(stack);
  const { spec, inputs: current } = await resolveInputs(stack, runs, upstream, options);
  const found = destroy ? await destroyInputsOf(stack, ledger, current, files) : current;
  // A Stack starts a Run when its fingerprint, the hash of its inputs, changes. Deleting the Stack and editing its
  // state also need a new plan, so each adds a suffix to the fingerprint.
  const suffix = `${destroy ? '/destroy' : ''}${ledger.replanSince === undefined ? '' : `/${ledger.replanSince}`}`;
  const inputs = found.state === 'resolved' ? { ...found, fingerprint: found.fingerprint + suffix } : found;
  const basis = destroy
    ? ledger.basis
    : spec && current.state === 'resolved'
      ? basisOf(stack, spec, current)
      : undefined;
  const settledRuns = upstream.direct.map((other): [string, string] => [
    keyOf(other.metadata),
    other.status?.settled?.run ?? '',
  ]);
  const deniedBy = stack.status?.retry?.deniedBy;
  const facts: StackFacts = {
    stack,
    inputs,
    basis,
    runs,
    state,
    blocked,
    isDoubtDismissed: ledger.hold !== undefined && !ledger.doubt && !ledger.apply,
    isDenialOutdated: deniedBy !== undefined && (await options.haveRulesChanged(metadata, deniedBy)),
    hasRepairs: pendingRepairs(ledger) !== undefined,
    hasUnwrittenState: ledger.unwritten !== undefined,
    destroy,
    retries,
    scheduling: spec ?? DEFAULT_SCHEDULING,
    earlierRunNumber: await earlierRunNumber(stack, ledger, store),
    isTaken: (name) =>
      name === takenName || (options.runs.get({ ...metadata, name })?.spec.stack ?? metadata.name) !== metadata.name,
    dependencies: settledRuns.length > 0 ? Object.fromEntries(settledRuns) : undefined,
    wait: destroy
      ? dependencies.dependantsToAwait(stack)
      : dependencyToAwait(stack, upstream.all, 'revision' in inputs ? inputs.revision : undefined),
    now: Date.now(),
    random: Math.random(),
  };
  return { spec, ledger, facts };
}

/**
 * A Stack numbers the Runs that it creates (`app-1`, `app-2`), and records the latest number in its status. If the status
 * has no number, this function returns the highest number among the existing Runs. That matters in two cases:
 * - An earlier Stack of the same name left Runs behind.
 * - Release 0.1.0 wrote the status, and recorded only the last Run's name. If a user created that Run, the name has no
 *   number.
 */
async function earlierRunNumber({ metadata, status }: Stack, { epoch }: Ledger, store: Store): Promise<number> {
  const isKnown = status?.runNumber !== undefined || runNumber(metadata.name, status?.lastRun?.name ?? '') > 0;
  const earlier = isKnown || (epoch === 0 && !status?.lastRun) ? [] : await listRuns(store, metadata, { cached: true });
  return Math.max(0, ...earlier.map((run) => runNumber(metadata.name, run.metadata.name)));
}

/**
 * Validates the spec, checks the Stack's dependencies, and resolves the source and inputs. The first step that fails
 * gives the result.
 */
async function resolveInputs(
  stack: Stack,
  runs: Run[],
  upstream: Upstream,
  { inputs }: ObserveOptions,
): Promise<{ spec?: StackSpec; inputs: Resolution }> {
  const { metadata, status } = stack;
  const parsed = parseStackSpec(stack.spec);
  if (!parsed.valid) {
    const message = parsed.problems.map(describeProblem).join('; ');
    return { inputs: { state: 'failed', failure: failure('InvalidSpec', { message }) } };
  }
  const spec = parsed.value;
  if (upstream.problem) return { spec, inputs: { state: 'failed', failure: upstream.problem } };
  // The source is fetched again whenever a new value appears in `requests`. A person who approves a plan or asks for a
  // Run expects the latest source to be checked.
  const last = runs.find((run) => isLastRun(status?.lastRun, run));
  const requests = [
    metadata.annotations?.[REQUESTED_AT_ANNOTATION],
    metadata.annotations?.[REFRESH_REQUESTED_AT_ANNOTATION],
    approvedPlanIdOf(last, stack),
    nextOneOff(runs)?.metadata.uid,
  ];
  const query = { stack: metadata, spec, upstream: upstream.direct.map((other) => other.metadata) };
  return {
    spec,
    inputs: await inputs.resolve({ ...query, requests: requests.filter((request) => request !== undefined) }),
  };
}
