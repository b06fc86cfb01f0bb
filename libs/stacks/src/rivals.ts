import { canonicalJson, commandFor, failure, keyOf, stateTargetOf, type Failure, type Stack } from '@terrapulse/api';
import type { Cache } from '@terrapulse/platform';

/** Two Stacks on one Managed state would destroy each other's resources, so the younger waits until the older is gone. */
export function watchRivals(stacks: Cache<Stack>): (stack: Stack) => Failure | undefined {
  // Only `stateName` can make two meet, and few Stacks have one.
  const renamed = new Map<string, Stack>();
  stacks.onChange(({ object, deleted }) => {
    if (deleted || object.spec.backend?.stateName === undefined) renamed.delete(keyOf(object.metadata));
    else renamed.set(keyOf(object.metadata), object);
  });
  return (stack) => {
    if (!mayWrite(stack)) return undefined;
    const { namespace, name } = stack.metadata;
    const namesake = stacks.get({ namespace, name: stateTargetOf(name, stack.spec).name });
    const rival = [...renamed.values(), ...(namesake ? [namesake] : [])].find(
      (other) =>
        other.metadata.namespace === namespace &&
        mayWrite(other) &&
        placeOf(other) === placeOf(stack) &&
        ageOf(other) < ageOf(stack),
    );
    return (
      rival &&
      failure('InvalidSpec', {
        stage: 'state',
        message: `Stack ${keyOf(rival.metadata)} already uses this state, and each would destroy the other's resources.`,
        hint: `Choose another spec.backend.stateName. To take the state over, first run ${commandFor('abandon', rival.metadata)}.`,
      })
    );
  };
}

const mayWrite = ({ spec }: Stack): boolean => spec.approval?.mode !== 'PlanOnly' || spec.deletionPolicy === 'Destroy';
const placeOf = ({ metadata, spec }: Stack): string => canonicalJson(stateTargetOf(metadata.name, spec));
const ageOf = ({ metadata }: Stack): string => `${metadata.creationTimestamp} ${metadata.name}`;
