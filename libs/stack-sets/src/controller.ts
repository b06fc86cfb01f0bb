import {
  checkTemplate,
  describeProblem,
  keyOf,
  REFRESH_REQUESTED_AT_ANNOTATION,
  refOf,
  STACK_SET_LABEL,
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
import type { Inputs, Merge, SourceVersion } from '@terrapulse/inputs';
import type { RunFiles } from '@terrapulse/storage';
import { isProposed, isUpToDate } from './plan/generated';
import { planSet } from './plan/plan';
import type { ValidSet } from './plan/render';
import { propose, proposersOf } from './proposals';
import { scanSource, type Scan } from './scan/scan';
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

const MAX_STACKS = 5000;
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
    const scan = await scanSource(set.spec, { version: after, units: 'unlisted' }, inputs);
    const base = await scanSource(set.spec, { version: before, units: 'unlisted' }, inputs);
    const stacks = this.stacksIn(ref.namespace);
    const isInBase = (path: string, variant: string | undefined): boolean => {
      const folder = base.folders.get(path);
      return folder?.type === 'root' && !folder.objection && folder.variants.some(({ name }) => name === variant);
    };
    const actions = (await planSet(set, scan, stacks)).actions.filter(
      (action) => action.type === 'create' && !isInBase(action.member.path, action.member.variant.name),
    );
    const owned = stacks.filter(({ metadata }) => metadata.labels?.[STACK_SET_LABEL] === ref.name);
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

    const { scan, failure: ofUnits } = await this.scan(set, source.version);
    const plan = await planSet(set, scan, this.stacksIn(namespace));
    if (plan.size > MAX_STACKS) return { type: 'failed', failure: tooLarge(plan.size) };
    if (!set.spec.dryRun) plan.problems.push(...(await carryOut(namespace, plan.actions, this.options)));
    const isOpen = (name: string): boolean => {
      const request = pullRequests.get({ namespace, name });
      return request !== undefined && request.status?.phase !== 'Finished';
    };
    await this.deleteHelpers(object.metadata, { needsLister: scan.hasUnits, isOpen });
    return { type: 'scanned', set, revision: source.version.revision, scan, plan, failure: ofUnits };
  }

  /** Scans the source. If it has Terragrunt units, this also keeps up the Stack that lists them. */
  private async scan(set: ValidSet, version: SourceVersion): Promise<{ scan: Scan; failure?: Failure }> {
    const { stacks, files, inputs } = this.options;
    const ref = { namespace: set.metadata.namespace, name: listerNameOf(set.metadata.name) };
    const existing = stacks.get(ref);
    const isOurs = existing?.metadata.labels?.[UNITS_OF_LABEL] === set.metadata.name;
    const generated = listerOf(set.metadata, set.spec);
    const lister = existing && isOurs && isUpToDate(existing, generated) ? existing : undefined;
    const { units, failure: ofLister } = await readUnits(lister, version.revision, files);
    const scan = await scanSource(set.spec, { version, units }, inputs);
    if (!scan.hasUnits) return { scan };
    if (existing && !isOurs) {
      const message = `The set needs the name ${keyOf(ref)} for the Stack that lists its Terragrunt units.`;
      return { scan, failure: failure('InvalidSpec', { message, hint: 'Give the set or that Stack another name.' }) };
    }
    if (!lister) await put({ ...ref, existing, generated }, this.options);
    return { scan, failure: ofLister };
  }

  /** Deletes the lister and the proposed Stacks once they are not needed. Neither has any resources. */
  private async deleteHelpers(
    set: Ref,
    { needsLister, isOpen }: { needsLister: boolean; isOpen: (pullRequest: string) => boolean },
  ): Promise<void> {
    const isUnused = (stack: Stack): boolean => {
      const { metadata, spec, status } = stack;
      if (metadata.labels?.[UNITS_OF_LABEL] === set.name)
        return !needsLister && spec.engine?.terragrunt?.listUnits === true;
      const isOwned = metadata.labels?.[STACK_SET_LABEL] === set.name;
      return isOwned && isProposed(stack) && !status?.lastRun && !proposersOf(stack).some(isOpen);
    };
    for (const { metadata } of this.stacksIn(set.namespace).filter(isUnused))
      await this.options.store.delete(STACKS, metadata);
  }

  private stacksIn(namespace: string): Stack[] {
    return this.options.stacks.all().filter(({ metadata }) => metadata.namespace === namespace);
  }
}

function validated({ metadata, spec }: StackSet): ValidSet | Failure {
  const parsed = validate(stackSetSpec, spec);
  const problems = parsed.valid
    ? checkTemplate(parsed.value)
    : parsed.problems.map(({ path, message }) => ({ path: ['spec', ...path], message }));
  if (metadata.name.length > 63)
    problems.push({ path: ['metadata', 'name'], message: 'must be at most 63 characters' });
  if (parsed.valid && problems.length === 0) return { metadata, spec: parsed.value };
  const message = `${problems.map(describeProblem).join('; ')}.`;
  return failure('InvalidSpec', { message, hint: 'Correct the StackSet. Until then its Stacks stay as they are.' });
}

function tooLarge(size: number): Failure {
  const message = `The set would have ${size} Stacks, and a set may have at most ${MAX_STACKS}.`;
  return failure('LimitExceeded', { stage: 'source', message, hint: 'Split it with spec.include.' });
}
