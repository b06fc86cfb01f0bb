import {
  DEFAULT_SCHEDULING,
  REFRESH_REQUESTED_AT_ANNOTATION,
  type Condition,
  type FolderChange,
  type StackSet,
  type StackSetStatus,
} from '@terrapulse/api';
import { stampConditions } from '@terrapulse/controller';
import type { Failure } from '@terrapulse/failures';
import { clip, nameSome } from '@terrapulse/text';
import { covers } from './patterns';
import { pathOf } from './plan/generated';
import { variantOf } from './plan/match';
import type { Action, Plan } from './plan/plan';
import type { ValidSet } from './plan/render';
import type { Scan } from './scan/scan';

export type Outcome =
  | { type: 'fetching' }
  | { type: 'failed'; failure: Failure }
  /** `failure` is why the Terragrunt units could not be listed. */
  | { type: 'scanned'; set: ValidSet; revision: string; scan: Scan; plan: Plan; failure?: Failure };

const MAX_PROBLEMS = 50;
const MAX_CHANGES = 500;
/** Keeps a dry run's status well within the size of an object. */
const MAX_LISTED = 8;

/** Returns a set's status after a reconcile. If nothing was scanned, the results of the last scan stay. Pure. */
export function statusOf({ metadata, status }: StackSet, outcome: Outcome, now: number): StackSetStatus | undefined {
  // A source is fetched again after each restart, which must not change the condition.
  if (outcome.type === 'fetching' && status?.observedGeneration === metadata.generation) return status;
  const observedGeneration = metadata.generation;
  const ready = { type: 'Ready', observedGeneration, ...readinessOf(outcome) };
  const common = {
    observedGeneration,
    lastHandledRefresh: metadata.annotations?.[REFRESH_REQUESTED_AT_ANNOTATION],
    conditions: stampConditions([ready], status?.conditions, now),
    failure: outcome.type === 'fetching' ? undefined : outcome.failure,
  };
  if (outcome.type !== 'scanned') return { ...status, ...common, changes: undefined };
  const { set, revision, scan, plan } = outcome;
  const listed = <T>(items: T[], max: number): T[] | undefined => (items.length > 0 ? items.slice(0, max) : undefined);
  const problems = plan.problems.map((problem) => ({ ...problem, message: clip(problem.message, 1000) }));
  return {
    ...common,
    revision,
    stacks: plan.size,
    keptNames: plan.keptNames.length > 0 ? plan.keptNames : undefined,
    problems: listed(problems, MAX_PROBLEMS),
    warnings: listed(unmatchedPatternsOf(set, scan), MAX_PROBLEMS),
    changes: set.spec.dryRun ? listed([...plan.actions.map(changeOf), ...plan.skipped], MAX_CHANGES) : undefined,
  };
}

function readinessOf(outcome: Outcome): Pick<Condition, 'status' | 'reason' | 'message'> {
  if (outcome.type === 'fetching') return { status: 'Unknown', reason: 'Fetching', message: 'Fetching the source.' };
  if (outcome.failure) return { status: 'False', reason: outcome.failure.reason, message: outcome.failure.message };
  const { set, plan, revision } = outcome as Outcome & { type: 'scanned' };
  if (plan.isWaiting)
    return { status: 'Unknown', reason: 'Scanning', message: 'A runner is listing the Terragrunt units.' };
  const [first] = plan.problems;
  if (first) {
    const paths = nameSome([...new Set(plan.problems.map(({ path }) => path))]);
    const message = clip(`These folders need a person: ${paths}. ${first.message}`, 1500);
    return { status: 'False', reason: `Folders${first.reason}`, message };
  }
  if (plan.size === 0) {
    const skipped = plan.skipped[0] ? ` It skipped ${plan.skipped[0].path}: ${plan.skipped[0].message ?? ''}` : '';
    return {
      status: 'False',
      reason: 'NoFolders',
      message: `The set selects no root module or unit at ${revision}.${skipped}`,
    };
  }
  const stacks = `${plan.size} Stack${plan.size === 1 ? '' : 's'}`;
  if (!set.spec.dryRun) return { status: 'True', reason: 'Generated', message: `It has ${stacks}.` };
  const message = `It would have ${stacks}, after creating or changing ${plan.actions.length}. Nothing was changed.`;
  return { status: 'True', reason: 'DryRun', message };
}

/** A pattern with a typo would silently leave some folders with the wrong settings, so each is reported. */
function unmatchedPatternsOf({ spec }: ValidSet, scan: Scan): string[] {
  const folders = [...scan.withCode];
  const patterns = {
    include: spec.include,
    exclude: spec.exclude,
    overrides: spec.overrides?.flatMap(({ paths }) => paths),
    variants: spec.variants?.flatMap(({ paths }) => paths),
    // An entry that waits for its commit matches with `from`, and one that has been carried out with `to`.
    renames: spec.renames?.flatMap(({ from, to }) => (folders.some((folder) => covers(from, folder)) ? [] : to)),
  };
  return Object.entries(patterns).flatMap(([field, list = []]) =>
    list
      .filter((pattern) => !folders.some((folder) => covers(pattern, folder)))
      .map((pattern) => `"${pattern}" in spec.${field} matches no folder with code.`),
  );
}

function changeOf(action: Action): FolderChange {
  if (action.type === 'suspend') {
    const { stack, why } = action;
    return {
      action: 'Suspend',
      path: pathOf(stack),
      variant: variantOf(stack),
      stack: stack.metadata.name,
      message: why,
    };
  }
  const { member, generated } = action;
  const some = (names: string[]): string[] =>
    names.length > MAX_LISTED ? [...names.slice(0, MAX_LISTED), `and ${names.length - MAX_LISTED} more`] : names;
  const { watchPaths, dependsOn, approval, destroy } = generated.spec;
  const edit = action.type === 'create' ? 'Create' : pathOf(action.stack) === member.path ? 'Update' : 'Move';
  return {
    action: destroy ? 'Destroy' : edit,
    mode: approval?.mode ?? DEFAULT_SCHEDULING.approval.mode,
    path: member.path,
    variant: member.variant.name,
    stack: member.name,
    watchPaths: watchPaths && some(watchPaths),
    dependsOn: dependsOn && some(dependsOn.map(({ name }) => name)),
    message: action.type === 'create' ? action.hold : undefined,
  };
}
