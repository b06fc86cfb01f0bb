import {
  isDestructive,
  keyOf,
  type Basis,
  type Changes,
  type Ref,
  type RunStatus,
  type StackSpec,
} from '@terrapulse/api';
import { MANAGED_BACKEND } from '@terrapulse/failures';
import { lastApplier, type Ledger, type Ownership } from '@terrapulse/state';
import { clip, commandFor, nameSome, satisfiesVersion } from '@terrapulse/text';
import { variableLosses } from './lost-variables';

/** A finished plan, and the records of earlier applies that it is compared with. */
export interface PlanContext {
  stack: Ref;
  status: RunStatus;
  spec: StackSpec | undefined;
  ledger: Ledger;
  ownership: Ownership;
  /** The resources that this plan creates although a killed apply already created them, or began to. */
  madeAgain?: { total: number; first: string[] };
  /** Why the Stack may not be meant to exist, if its StackSet has such a doubt. */
  firstPlanHold?: string;
}

/**
 * One reason to hold a plan, which means that the plan needs a person's approval. Each reason is a sign that the plan
 * may not be what the user intended.
 */
interface Reason {
  /**
   * Which plans need approval for this reason. `destructive` means only a plan that deletes, replaces or forgets a
   * resource.
   */
  holds: 'any' | 'destructive';
  text: string;
}

/** Returns why the plan needs a person's approval in every approval mode, or undefined if it does not. Pure. */
export function holdOf(changes: Changes, context: PlanContext): string | undefined {
  const { destroy, options } = context.status;
  const causes = destroy ? DESTROY_CAUSES : options?.stateCommand ? EDIT_CAUSES : CAUSES;
  const texts = causes
    .flatMap((cause) => cause(context) ?? [])
    .filter(({ holds }) => holds === 'any' || isDestructive({ changes }))
    .map(({ text }) => text);
  return texts.length > 0 ? texts.join(' ') : undefined;
}

type Cause = (context: PlanContext) => Reason | Reason[] | undefined;

const CAUSES: Cause[] = [
  duplicates,
  stateInDoubt,
  adoption,
  firstPlan,
  pointedElsewhere,
  widerTargets,
  inputsLost,
  otherEngine,
  olderEngine,
];
/**
 * The reasons to hold the destroy of a deleted Stack. A changed module and changed inputs are not among them, because
 * whoever deleted the Stack asked to remove everything in its state, no matter what created those resources.
 */
const DESTROY_CAUSES: Cause[] = [stateInDoubt, adoption, olderEngine, wantedByAnother, meantToBeKept];
/** An edit of the state changes no resource, so only the engine that rewrites the state can do unexpected harm. */
const EDIT_CAUSES: Cause[] = [otherEngine, olderEngine];

function duplicates({ stack, madeAgain }: PlanContext): Reason | undefined {
  if (!madeAgain?.total) return undefined;
  return {
    holds: 'any',
    text: `Approving this plan would create again what a killed apply made or began: ${nameSome(madeAgain.first, madeAgain.total)}. ${commandFor('recover', stack)} imports what exists instead.`,
  };
}

function stateInDoubt({ ledger: { hold, home }, status: { state } }: PlanContext): Reason | undefined {
  if (hold !== undefined) return { holds: 'any', text: hold };
  const [before, now] = [home?.serial ?? 0, state?.serial ?? Infinity];
  if (now >= before) return undefined;
  return { holds: 'any', text: `The state has gone back from serial ${before} to ${now}, as after a restore.` };
}

function adoption({ ledger, spec, status: { state } }: PlanContext): Reason | undefined {
  if (ledger.home || ledger.hold !== undefined || !spec?.approval.holdAdopted || !state?.lineage) return undefined;
  if (state.empty && !spec.backend.requireExistingState) return undefined;
  return { holds: 'any', text: 'This is the first plan of a state that something else wrote, and it is not empty.' };
}

function firstPlan({ ledger, firstPlanHold }: PlanContext): Reason | undefined {
  return firstPlanHold === undefined || ledger.basis ? undefined : { holds: 'any', text: clip(firstPlanHold, 1000) };
}

function pointedElsewhere({ ledger, status, ownership: { formerOwner } }: PlanContext): Reason | undefined {
  const text = formerOwner
    ? `The state was that of Stack ${keyOf(formerOwner)}, and this plan removes something that it made.`
    : changeOfModule(ledger.basis, status.basis);
  return text === undefined ? undefined : { holds: 'destructive', text };
}

function changeOfModule(before: Basis | undefined, now: Basis | undefined): string | undefined {
  if (!before || !now) return 'Nothing records that this module made the resources which this plan removes.';
  if (before.module !== now.module)
    return `The resources were made from ${before.module}, and this plan is of ${now.module}.`;
  if (before.stackUid === now.stackUid) return undefined;
  return 'The resources were made by an earlier Stack of this name, and this plan removes some of them.';
}

/**
 * Holds a destructive plan if the last apply was limited by `spec.targets`, and this plan covers more. The last apply
 * did not check the resources outside its targets. So those resources may have been created by a different module, or
 * may depend on a variable that has since lost its value.
 */
function widerTargets({ ledger, status }: PlanContext): Reason | undefined {
  const [before, now] = [ledger.basis?.targets, status.basis?.targets];
  if (!before || now?.every((target) => before.includes(target))) return undefined;
  return { holds: 'destructive', text: 'The last apply was limited by spec.targets, and this plan covers more.' };
}

function inputsLost({ ledger, status }: PlanContext): Reason[] {
  return variableLosses(ledger.basis, status.basis).map(({ text, unasked }) => ({
    holds: unasked ? 'any' : 'destructive',
    text,
  }));
}

/**
 * Holds a plan that switches between OpenTofu and Terraform. After one engine has applied, the other may not be able to
 * read the state.
 */
function otherEngine({ status: { engine, state, backend }, spec, ledger, ownership }: PlanContext): Reason | undefined {
  if (!engine || !state?.lineage || state.empty) return undefined;
  const sameVersion = backend === MANAGED_BACKEND && state.engineVersion === engine.version;
  const writer = (ownership.engine ?? lastApplier(ledger))?.name ?? (sameVersion ? engine.name : state.engineName);
  if (writer === engine.name) return undefined;
  if (spec?.engine?.name !== undefined) {
    const text = `The state was written by ${writer ?? ''}, and this plan is by ${engine.name}.`;
    return writer === undefined ? undefined : { holds: 'destructive', text };
  }
  return {
    holds: 'any',
    text: `The state ${writer === undefined ? 'may have been written by the other engine' : `was written by ${writer}`}, and applying this plan makes it ${engine.name}'s. Set spec.engine.name to the engine that you mean.`,
  };
}

/**
 * Holds a plan whose engine is older than the engine that wrote the state. An older engine drops the fields that it
 * does not know, such as a mark that protects a resource from being destroyed.
 */
function olderEngine({ status: { engine, state, backend }, ledger, ownership }: PlanContext): Reason | undefined {
  if (!engine || !state?.lineage || state.empty) return undefined;
  const last = ownership.engine ?? lastApplier(ledger);
  // If the state is in the module's own backend, use the engine version of Terrapulse's last apply. Such a state is
  // read with `state pull`, which replaces the version recorded in the state with the running engine's version.
  const version = (backend === MANAGED_BACKEND ? state.engineVersion : undefined) ?? last?.version;
  const isOfOtherEngine = last !== undefined && last.name !== engine.name && last.version === version;
  if (version === undefined || isOfOtherEngine) return undefined;
  if (satisfiesVersion(engine.version, `>= ${version.split('.').slice(0, 2).join('.')}`)) return undefined;
  return {
    holds: 'any',
    text: `The state was written by an engine of version ${version}, and ${engine.name} ${engine.version} may drop or misread parts of it.`,
  };
}

function wantedByAnother({ stack, ownership: { wantedBy } }: PlanContext): Reason | undefined {
  return (
    wantedBy && {
      holds: 'any',
      text: `Stack ${keyOf(wantedBy)} is waiting to take this state over, as after a rename or a move. ${commandFor('abandon', stack)} hands it the resources, which this plan would destroy.`,
    }
  );
}

/**
 * Holds a destroy if an earlier plan would have forgotten resources (with a `removed` block), but was never applied.
 * The engine's destroy ignores such a block, and so would delete resources that the user meant to keep.
 */
function meantToBeKept({ stack, ledger: { unappliedForget } }: PlanContext): Reason | undefined {
  if (unappliedForget === undefined) return undefined;
  return {
    holds: 'any',
    text: `Run ${unappliedForget} planned to forget resources and leave them in place, but was not applied, and this plan destroys them. ${commandFor('abandon', stack)} leaves all of the Stack's resources in place.`,
  };
}
