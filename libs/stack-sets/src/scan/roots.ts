import { posix } from 'node:path';
import type { StackSetSpec } from '@terrapulse/api';
import { ancestorsAndSelf, normalPath } from '@terrapulse/inputs';
import { covers, namesOf } from '../patterns';
import type { Layout } from './layout';
import { modulesAt, modulesCalledBy, pathsReadByModule, pathsReadByUnit } from './references';

/** By convention, what is in these folders is not deployed. `test` is missing, because it often names an environment. */
const NOT_DEPLOYED = ['modules', 'examples', 'tests', 'testdata', 'fixtures'];

/** Says which of a source's folders a set makes Stacks for. */
export class Roots {
  private readonly spec: StackSetSpec;
  private readonly layout: Layout;
  /** For each folder that other code uses as a module, one place that does. */
  private readonly callers = new Map<string, string>();

  constructor(spec: StackSetSpec, layout: Layout) {
    this.spec = spec;
    this.layout = layout;
    for (const folder of layout.modules.keys()) {
      const { known, hasOthers } = modulesCalledBy(folder, layout);
      const possible = hasOthers ? modulesAt(pathsReadByModule(folder, folder, layout), layout) : [];
      for (const called of [...known, ...possible]) if (called !== folder) this.callers.set(called, folder);
    }
    for (const file of layout.hclFiles.keys())
      for (const called of modulesAt(pathsReadByUnit(posix.dirname(file), file, layout), layout))
        if (!layout.units.has(called)) this.callers.set(called, file);
  }

  /** Returns the folders with code that `include` and `exclude` select, sorted. */
  selected(): string[] {
    const { include, exclude = [] } = this.spec;
    const { modules, units, terragruntStacks } = this.layout;
    const isSelected = (folder: string): boolean =>
      (include?.some((pattern) => covers(pattern, folder)) ?? true) &&
      !exclude.some((pattern) => covers(pattern, folder));
    return [...new Set([...modules.keys(), ...units, ...terragruntStacks])].filter(isSelected).sort();
  }

  /** Returns why a selected folder is not a root, or undefined if it is one. */
  whyNotRoot(folder: string): string | undefined {
    const patterns = (this.spec.include ?? []).map(normalPath).filter((pattern) => covers(pattern, folder));
    if (patterns.includes(folder)) return undefined;
    const named = patterns.flatMap(namesOf);
    const aside = namesOf(folder).find(
      (name) => (NOT_DEPLOYED.includes(name) || name.startsWith('.')) && !named.includes(name),
    );
    const caller = this.layout.units.has(folder) ? undefined : this.callers.get(folder);
    if (caller !== undefined) return `${caller} uses it as a module.`;
    if (aside !== undefined) return `It is in a folder named ${aside}.`;
    const unit = ancestorsAndSelf(folder).find((above) => above !== '.' && this.isLeafUnit(above));
    return unit === undefined || this.layout.units.has(folder) ? undefined : `It is inside the unit ${unit}.`;
  }

  /**
   * Returns a file that cannot be parsed and may call the folder as a module. Without this check, a typo in a module's
   * only caller would turn the module into a Stack.
   */
  unparsedCallerOf(folder: string): string | undefined {
    for (const [file, text] of this.layout.unparsed) {
      const from = posix.dirname(file);
      const path = file.endsWith('.hcl') ? posix.basename(folder) : posix.relative(from, folder);
      if (from !== folder && !this.layout.units.has(folder) && text.includes(path)) return file;
    }
    return undefined;
  }

  /** Whether the folder is a unit with no other unit below it. Otherwise it may be a configuration that units include. */
  isLeafUnit(folder: string): boolean {
    const { units } = this.layout;
    const below = folder === '.' ? '' : `${folder}/`;
    return units.has(folder) && ![...units].some((other) => other !== folder && other.startsWith(below));
  }
}
