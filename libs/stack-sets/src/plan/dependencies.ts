import type { Stack } from '@terrapulse/api';
import type { Scan } from '../scan/scan';
import { pathOf } from './generated';
import type { Member } from './match';
import type { Neighbours } from './neighbours';
import { nameFor, type ValidSet } from './render';

export interface DependencyContext {
  set: ValidSet;
  scan: Scan;
  owned: Stack[];
  neighbours: Neighbours;
  membersAt: Map<string, Member[]>;
}

/** Returns the names of a unit's dependencies. Variants are matched by name. A folder that no Stack runs is left out. */
export function dependenciesOf({ root, variant }: Member, context: DependencyContext): string[] {
  const { set, scan, owned, membersAt, neighbours } = context;
  const names = root.dependencies.flatMap((path) => {
    const members = membersAt.get(path) ?? [];
    if (members.length === 0 && scan.folders.get(path)?.type === 'unreadable') {
      // The dependency cannot be parsed, but this unit must still come after it.
      const kept = owned.filter((stack) => pathOf(stack) === path);
      return kept.length > 0 ? kept.map(({ metadata }) => metadata.name) : nameFor(set, { path, variant, root });
    }
    const outside = neighbours.at(path).map(({ metadata }) => metadata.name);
    if (outside.length > 0 && members.every(({ stack }) => !stack)) return outside;
    const same = members.filter((other) => other.variant.name === variant.name);
    return (same.length > 0 ? same : members).map(({ name }) => name);
  });
  return [...new Set(names)].sort();
}
