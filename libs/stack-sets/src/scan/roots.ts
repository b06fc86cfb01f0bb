import { posix } from 'node:path';
import type { StackSetSpec } from '@terrapulse/api';
import { ancestorsAndSelf, normalPath, type Inputs, type SourceVersion } from '@terrapulse/inputs';
import { covers, namesOf } from '../patterns';
import { withBreaks } from '../with-breaks';
import { callersIn } from './callers';
import { layoutOf, type Layout } from './layout';

/** By convention, what is in these folders is not deployed. `test` is missing, because it often names an environment. */
const NOT_DEPLOYED = ['modules', 'examples', 'tests', 'testdata', 'fixtures'];

/** Says which of a source's folders a set makes Stacks for. */
export class Roots {
  readonly spec: StackSetSpec;
  readonly layout: Layout;
  /** Every folder with code. */
  readonly withCode: Set<string>;
  /** The folders that `include` and `exclude` select, sorted. Each has the reason why it is not a root, if it is not. */
  readonly selected = new Map<string, string | undefined>();
  private readonly callers: Map<string, string>;
  private readonly parentsOfUnits: Set<string>;

  private constructor(spec: StackSetSpec, layout: Layout, callers: Map<string, string>) {
    const { modules, units, terragruntStacks } = layout;
    this.spec = spec;
    this.layout = layout;
    this.callers = callers;
    this.withCode = new Set([...modules.keys(), ...units, ...terragruntStacks].sort());
    this.parentsOfUnits = new Set(
      [...units].flatMap((unit) => (unit === '.' ? [] : ancestorsAndSelf(posix.dirname(unit)))),
    );
  }

  static async find(spec: StackSetSpec, version: SourceVersion, inputs: Pick<Inputs, 'referencesIn'>): Promise<Roots> {
    const layout = await layoutOf(version, inputs);
    const roots = new Roots(spec, layout, await callersIn(layout));
    const { include, exclude = [] } = spec;
    for await (const folder of withBreaks(roots.withCode)) {
      const matches = (pattern: string): boolean => covers(pattern, folder);
      if ((include?.some(matches) ?? true) && !exclude.some(matches))
        roots.selected.set(folder, roots.whyNotRoot(folder));
    }
    return roots;
  }

  /** Returns the units that may get a Stack. Only these are evaluated, because the others may be another team's. */
  units(): string[] {
    return [...this.selected].flatMap(([folder, whyNot]) => (this.layout.units.has(folder) && !whyNot ? folder : []));
  }

  /** Returns why a selected folder is not a root, or undefined if it is one. */
  private whyNotRoot(folder: string): string | undefined {
    const patterns = (this.spec.include ?? []).map(normalPath).filter((pattern) => covers(pattern, folder));
    if (patterns.includes(folder)) return undefined;
    const named = patterns.flatMap(namesOf);
    const aside = namesOf(folder).find(
      (name) => (NOT_DEPLOYED.includes(name) || name.startsWith('.')) && !named.includes(name),
    );
    const caller = this.layout.units.has(folder) ? undefined : this.callers.get(folder);
    if (caller !== undefined) return `${caller} uses it as a module.`;
    if (aside !== undefined) return `It is in a folder named ${aside}.`;
    const unit = ancestorsAndSelf(folder).find(
      (above) => above !== '.' && this.layout.units.has(above) && !this.isAboveUnits(above),
    );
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

  /** Whether the folder is a unit with other units below it. It may then be a configuration that they include. */
  isAboveUnits(folder: string): boolean {
    return this.layout.units.has(folder) && this.parentsOfUnits.has(folder);
  }
}
