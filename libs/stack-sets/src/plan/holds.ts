import type { Stack } from '@terrapulse/api';
import { normalPath } from '@terrapulse/inputs';
import { nameSome } from '@terrapulse/text';
import { isWithin } from '../patterns';
import { modulesOf, pathOf } from './generated';
import type { Member } from './match';
import type { ValidSet } from './render';

/** Finds the reasons why a new Stack might create resources that exist already, or that nobody meant to exist. */
export class FirstPlanHolds {
  private readonly set: ValidSet;
  private readonly vanishedPaths: string[];
  private readonly formerModules: Set<string>;

  /** `vanished` has the Stacks whose folders have gone, including those of other sets on the same source. */
  constructor(set: ValidSet, { owned, vanished }: { owned: Stack[]; vanished: Stack[] }) {
    this.set = set;
    this.vanishedPaths = [...new Set(vanished.map(pathOf))];
    this.formerModules = new Set(owned.flatMap(modulesOf));
  }

  /** `twin` is a Stack outside the set that runs the same folder. */
  reasonFor({ path, isKnown }: Member, twin: Stack | undefined): string | undefined {
    if (this.vanishedPaths.includes(path))
      return `The folder ${path} has lost a variant. If this is that variant under a new name, this plan creates its resources again: go back to the old name instead, and delete this Stack.`;
    if (this.vanishedPaths.length > 0)
      return `The folder ${path} is new, and Stacks have lost the folders ${nameSome(this.vanishedPaths)}. If it is one of those, this plan creates its resources again: add the move to spec.renames of StackSet ${this.set.metadata.name} instead, and delete this Stack.`;
    if (twin) return `Stack ${twin.metadata.name} runs the same folder, so this plan may create its resources again.`;
    if (this.formerModules.has(path)) return `The folder ${path} was a module of another Stack until now.`;
    const rename = this.set.spec.renames?.find(({ to }) => isWithin(normalPath(to), path));
    if (!rename || isKnown) return undefined;
    return `The folder ${path} may have moved from ${rename.from}, but no Stack of the old folder was found. If it has a state under the old name, this plan creates its resources again.`;
  }
}
