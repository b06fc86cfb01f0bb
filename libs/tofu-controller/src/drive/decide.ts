import {
  DESTROY_FINALIZER,
  findCondition,
  hasBegunApply,
  hasFinalizer,
  type Draft,
  type Stack,
  type StackSpecInput,
} from '@terrapulse/api';
import { FINALIZER } from '../marks';
import { takeoverOf } from './takeover';
import { isAsWanted, pausedSpec, wantedStack, type Drive } from './wanted-stack';

export type Step =
  /** The object cannot be translated, and has no Stack. */
  | { type: 'none' }
  /** Create the Stack, or make it so if it is not. */
  | { type: 'keep'; wanted: Draft<Stack> }
  | { type: 'delete-stack'; stack: Stack }
  /** The object is deleted, and nothing is left to do for it. */
  | { type: 'release' };

/** What to do about an object's Stack. `translated` is unset if the object cannot be followed. Pure. */
export function decide(drive: Drive, translated: StackSpecInput | undefined): Step {
  const { object, stack } = drive;
  const deleted = object.metadata.deletionTimestamp !== undefined;
  const destroysFirst = deleted && mustPlanDestroy(drive);
  if (deleted && !stack && !destroysFirst) return { type: 'release' };
  const spec = translated ?? (stack && pausedSpec(object, stack));
  if (!spec) return { type: 'none' };
  const wanted = wantedStack(drive, destroysFirst ? destroying(spec) : spec);
  if (!deleted || !stack || stack.metadata.deletionTimestamp || !isAsWanted(stack, wanted))
    return { type: 'keep', wanted };
  const mayGo = destroysFirst
    ? hasSettled(stack)
    : stack.spec.deletionPolicy !== 'Destroy' || hasFinalizer(stack, DESTROY_FINALIZER);
  return mayGo ? { type: 'delete-stack', stack } : { type: 'keep', wanted };
}

/** A deleted Stack destroys only what it has applied or confirmed, which what tofu-controller left may not be yet. */
function mustPlanDestroy({ object, stack, lastRun }: Drive): boolean {
  if (!object.spec?.destroyResourcesOnDeletion || !takeoverOf(object, stack).hadApplied) return false;
  // With our finalizer it has had a Stack, and that is over.
  if (!stack) return !hasFinalizer(object, FINALIZER);
  const hasBegun = stack.spec.destroy === true && stack.spec.deletionPolicy !== 'Destroy';
  return !stack.metadata.deletionTimestamp && (hasBegun || !(stack.status?.engine ?? hasBegunApply(lastRun?.status)));
}

/** Like any first plan of an adopted state, this one waits for a person. */
function destroying(spec: StackSpecInput): StackSpecInput {
  return { ...spec, destroy: true, approval: { ...spec.approval, mode: 'Auto' }, deletionPolicy: 'Orphan' };
}

function hasSettled({ metadata, spec, status }: Stack): boolean {
  return (
    !spec.suspend &&
    status?.observedGeneration === metadata.generation &&
    findCondition(status, 'Ready')?.status === 'True'
  );
}
