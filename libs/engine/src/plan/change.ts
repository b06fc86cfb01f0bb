import { instanceAddress } from '@terrapulse/state-file';
import { RESOURCE_STEPS, type ResourceStep } from '@terrapulse/text';

/** The fields that are read from an entry of `resource_changes` in a plan's JSON. */
export interface ResourceChange {
  address: string;
  previous_address?: string;
  module_address?: string;
  mode?: string;
  type?: string;
  name?: string;
  index?: string | number;
  deposed?: string;
  action_reason?: string;
  change: { actions: string[]; importing?: object; before?: { id?: unknown; name?: unknown } | null };
}

/**
 * What a plan does to one object of a resource. This information is read from the plan's JSON, because the engine's
 * output during an apply lacks some of it: imports, moves, the order of a replacement's steps, and whether an object is
 * deposed.
 */
export interface PlannedChange {
  address: string;
  /** The key of the deposed object, if the change is to a deposed object. */
  deposed?: string;
  action: string;
  /** The steps in order. Empty if the plan has an action that Terrapulse does not know. */
  steps: ResourceStep[];
  /**
   * The address under which to look this object up in a parsed state file. Set only if it differs from `address`. The
   * two can differ because the engine escapes some characters of a `for_each` key in `address`, but not in the state.
   */
  stateAddress?: string;
  movedFrom?: string;
  /**
   * The id of the object that the change deletes. The engine reports this id when the delete starts. The id may be a
   * secret.
   */
  priorId?: string;
}

/** Returns the change for an entry of `resource_changes`, or undefined if the apply does nothing to that object. */
export function plannedChangeOf(resource: ResourceChange): PlannedChange | undefined {
  const { address, deposed, previous_address: previous = address, change } = resource;
  const first: ResourceStep[] = change.importing ? ['import'] : previous !== address ? ['move'] : [];
  const actions = change.actions.filter((action) => action !== 'no-op');
  const [action] = actions.length > 1 ? ['replace'] : [...actions, ...first];
  if (action === undefined || resource.mode === 'ephemeral') return undefined;
  const known = actions.flatMap((name) => RESOURCE_STEPS.filter((step) => step === name));
  const { module_address: module, type = '', name = '', index } = resource;
  const stateAddress = instanceAddress({ module, type, name }, index);
  const priorId = [change.before?.id, change.before?.name].find((value) => typeof value === 'string');
  return {
    address,
    deposed,
    action,
    steps: known.length === actions.length ? [...first, ...known] : [],
    stateAddress: stateAddress === address ? undefined : stateAddress,
    movedFrom: previous === address ? undefined : previous,
    priorId: known.includes('delete') ? priorId : undefined,
  };
}

/** A resource that a plan takes from its address. `to` is its new address, if the plan moves it. */
export interface Removal {
  address: string;
  action: string;
  to?: string;
}

/** Returns the changes that delete, replace, forget or move a resource. An action that is not known counts too. */
export function removalsIn(changes: PlannedChange[]): Removal[] {
  return changes.flatMap(({ address, action, movedFrom }): Removal[] => {
    const keeps = ['create', 'update', 'read', 'import', 'move'].includes(action);
    if (movedFrom !== undefined) return [{ address: movedFrom, action: keeps ? 'move' : action, to: address }];
    return keeps ? [] : [{ address, action }];
  });
}
