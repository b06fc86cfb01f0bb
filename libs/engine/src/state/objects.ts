import { instanceAddress, instancesOf, managedInstancesOf, parseState } from '@terrapulse/state-file';

/** The objects that a state has at one address. */
export interface StateObjects {
  current?: 'ready' | 'tainted';
  /** The keys of the old objects that `create_before_destroy` has deposed. */
  deposed: string[];
}

/** Returns the address of each instance of a resource or data source in an unencrypted state. */
export function addressesIn(state: Buffer | undefined): Set<string> {
  const instances = instancesOf(parseState(state));
  return new Set(instances.map(({ resource, instance }) => instanceAddress(resource, instance.index_key)));
}

/** Returns the objects of the managed resources in an unencrypted state, by address. */
export function objectsIn(state: Buffer | undefined): Map<string, StateObjects> {
  const found = new Map<string, StateObjects>();
  for (const { resource, instance } of managedInstancesOf(parseState(state))) {
    const address = instanceAddress(resource, instance.index_key);
    const objects = found.get(address) ?? { deposed: [] };
    if (instance.deposed === undefined) objects.current = instance.status === 'tainted' ? 'tainted' : 'ready';
    else objects.deposed.push(instance.deposed);
    found.set(address, objects);
  }
  return found;
}
