import {
  checkTemplate,
  describeProblem,
  keyOf,
  MAX_STACKS_IN_SET,
  REFRESH_REQUESTED_AT_ANNOTATION,
  refOf,
  STACKS,
  stackSetSpec,
  UNITS_OF_LABEL,
  validate,
  type PullRequest,
  type Ref,
  type Stack,
  type StackSet,
} from '@terrapulse/api';
import type { Cache, Reconcile, StatusWriter } from '@terrapulse/controller';
import { failure, type Failure } from '@terrapulse/failures';
import type { Inputs, Merge } from '@terrapulse/inputs';
import type { RunFiles } from '@terrapulse/storage';
import { belongsTo, isProposed, isUpToDate } from './plan/generated';
import { planSet } from './plan/plan';
import type { ValidSet } from './plan/render';
import { propose, proposersOf } from './proposals';
import { Roots } from './scan/roots';
import { scanSource } from './scan/scan';
import { listerNameOf, listerOf, readUnits } from './scan/units';
import { statusOf, type Outcome } from './status';
import { carryOut, put, type StackStores } from './write';

export interface StackSetControllerOptions extends StackStores {
  sets: Cache<StackSet>;
  pullRequests: Cache<PullRequest>;
  inputs: Inputs;
  files: RunFiles;
  writeStatus: StatusWriter<StackSet>;
}

/** A set is reconciled again after this long if it has problems, because a quota or a policy may have changed. */
const RETRY_MS = 60_000;
/** Sets follow their sources in the same way as Stacks. No Stack's name can have this prefix. */
const FOLLOWER_PREFIX = 'StackSet:';

const followerOf = ({ namespace, name }: Ref): Ref => ({ namespace, name: FOLLOWER_PREFIX + name });

/** Returns the set that `Inputs` has reported a change for, or undefined if the change is for a Stack. */
export function setOfFollower({ namespace, name }: Ref): Ref | undefined {
  return name.startsWith(FOLLOWER_PREFIX) ? { namespace, name: name.slice(FOLLOWER_PREFIX.length) } : undefined;
}

/** Keeps a Stack for each root in a StackSet's source. It never deletes a Stack that can have applied anything. */
export class StackSetController {
  private readonly options: StackSetControllerOptions;

  constructor(options: StackSetControllerOptions) {
    this.options = options;
  }

  readonly reconcile: Reconcile = async (key, obstacle) => {
    const { sets, inputs, writeStatus } = this.options;
    const ref = refOf(key);
    const object = sets.get(ref);
    if (!object || object.metadata.deletionTimestamp) {
      inputs.forget(followerOf(ref));
      await this.deleteHelpers(ref, { needsLister: false, isOpen: () => false });
      return {};
    }
    // Show the last error before trying again, because the attempt may throw it again.
    const shown = obstacle
      ? await writeStatus(object, statusOf(object, { type: 'failed', failure: obstacle }, Date.now()))
      : object;
    const outcome = await this.sync(shown);
    await writeStatus(shown, statusOf(shown, outcome, Date.now()));
    return {
      revisitAt: outcome.type === 'scanned' && outcome.plan.problems.length > 0 ? Date.now() + RETRY_MS : undefined,
    };
  };

  /** Makes a Stack for each root that a pull request adds to a set. Resolves to whether any Stack was changed. */
  async propose(ref: Ref, pullRequest: string, { before, after }: Merge): Promise<boolean> {
    const { sets, inputs } = this.options;
    const object = sets.get(ref);
    const set = object && validated(object);
    if (!set || 'reason' in set || set.spec.dryRun) return false;
    const scan = await scanSource(await Roots.find(set.spec, after, inputs), 'unlisted');
    const base = await scanSource(await Roots.find(set.spec, before, inputs), 'unlisted');
    const stacks = this.stacksIn(ref.namespace);
    const isInBase = (path: string, variant: string | undefined): boolean => {
      const folder = base.folders.get(path);
      return folder?.type === 'root' && !folder.objection && folder.variants.some(({ name }) => name === variant);
    };
    const actions = (await planSet(set, scan, stacks)).actions.filter(
      (action) => action.type === 'create' && !isInBase(action.member.path, action.member.variant.name),
    );
    const owned = stacks.filter((stack) => belongsTo(stack, ref));
    return (await propose({ set, pullRequest, actions, owned }, this.options)) > 0;
  }

  private async sync(object: StackSet): Promise<Outcome> {
    const { inputs, pullRequests } = this.options;
    const { namespace, annotations } = object.metadata;
    const set = validated(object);
    if ('reason' in set) return { type: 'failed', failure: set };
    const request = annotations?.[REFRESH_REQUESTED_AT_ANNOTATION];
    const source = await inputs.follow({
      stack: followerOf(object.metadata),
      spec: set.spec,
      requests: request ? [request] : [],
    });
    if (source.state === 'fetching') return { type: 'fetching' };
    if (source.state === 'failed') return { type: 'failed', failure: source.failure };

    const roots = await Roots.find(set.spec, source.version, inputs);
    const unitPaths = roots.units();
    if (unitPaths.length > MAX_STACKS_IN_SET) return { type: 'failed', failure: tooLarge(unitPaths.length) };
    const { units, failure: ofUnits } = await this.listUnits(set, unitPaths, source.version.revision);
    const scan = await scanSource(roots, units);
    const plan = await planSet(set, scan, this.stacksIn(namespace));
    if (plan.size > MAX_STACKS_IN_SET) return { type: 'failed', failure: tooLarge(plan.size) };
    if (!set.spec.dryRun) plan.problems.push(...(await carryOut(namespace, plan.actions, this.options)));
    const isOpen = (name: string): boolean => {
      const request = pullRequests.get({ namespace, name });
      return request !== undefined && request.status?.phase !== 'Finished';
    };
    await this.deleteHelpers(object.metadata, { needsLister: unitPaths.length > 0, isOpen });
    return { type: 'scanned', set, revision: source.version.revision, scan, plan, failure: ofUnits };
  }

  /** Keeps up the Stack that lists the set's Terragrunt units, and returns what it has found at this revision. */
  private async listUnits(set: ValidSet, paths: string[], revision: string): ReturnType<typeof readUnits> {
    if (paths.length === 0) return { units: new Map() };
    const { stacks, files } = this.options;
    const ref = { namespace: set.metadata.namespace, name: listerNameOf(set.metadata.name) };
    const existing = stacks.get(ref);
    if (existing && existing.metadata.labels?.[UNITS_OF_LABEL] !== set.metadata.name) {
      const message = `The set needs the name ${keyOf(ref)} for the Stack that lists its Terragrunt units.`;
      return {
        units: 'pending',
        failure: failure('InvalidSpec', { message, hint: 'Give the set or that Stack another name.' }),
      };
    }
    const generated = listerOf(set.metadata, set.spec, paths);
    if (existing && isUpToDate(existing, generated)) return readUnits(existing, revision, files);
    await put({ ...ref, existing, generated }, this.options);
    return { units: 'pending' };
  }

  /** Deletes the lister and the proposed Stacks once they are not needed. Neither has any resources. */
  private async deleteHelpers(
    set: Ref,
    { needsLister, isOpen }: { needsLister: boolean; isOpen: (pullRequest: string) => boolean },
  ): Promise<void> {
    const isUnused = (stack: Stack): boolean => {
      const { metadata, spec, status } = stack;
      if (metadata.labels?.[UNITS_OF_LABEL] === set.name)
        return !needsLister && spec.engine?.terragrunt?.listUnits !== undefined;
      return belongsTo(stack, set) && isProposed(stack) && !status?.lastRun && !proposersOf(stack).some(isOpen);
    };
    for (const { metadata } of this.stacksIn(set.namespace).filter(isUnused))
      await this.options.store.delete(STACKS, metadata);
  }

  private stacksIn(namespace: string): Stack[] {
    return this.options.stacks.all().filter(({ metadata }) => metadata.namespace === namespace);
  }
}

function validated({ metadata, spec, status }: StackSet): ValidSet | Failure {
  const parsed = validate(stackSetSpec, spec);
  const problems = parsed.valid
    ? checkTemplate(parsed.value)
    : parsed.problems.map(({ path, message }) => ({ path: ['spec', ...path], message }));
  if (metadata.name.length > 63)
    problems.push({ path: ['metadata', 'name'], message: 'must be at most 63 characters' });
  if (parsed.valid && problems.length === 0) return { metadata, spec: parsed.value, status };
  const message = `${problems.map(describeProblem).join('; ')}.`;
  return failure('InvalidSpec', { message, hint: 'Correct the StackSet. Until then its Stacks stay as they are.' });
}

function tooLarge(size: number): Failure {
  const message = `The set would have ${size} Stacks, and a set may have at most ${MAX_STACKS_IN_SET}.`;
  return failure('LimitExceeded', { stage: 'source', message, hint: 'Split it with spec.include.' });
}
