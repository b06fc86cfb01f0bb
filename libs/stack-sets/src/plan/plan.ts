import {
  describeProblem,
  parseStackSpec,
  STACK_SET_LABEL,
  type FolderChange,
  type FolderProblem,
  type Stack,
} from '@terrapulse/api';
import { commandFor, nameSome } from '@terrapulse/text';
import type { Scan } from '../scan/scan';
import { withBreaks } from '../with-breaks';
import { hasVanished, isProposed, isUpToDate, originOf, pathOf, type Generated } from './generated';
import { currentPathOf, matchStacks, variantOf, type Member } from './match';
import { describeHandover, Neighbours } from './neighbours';
import { nameFor, render, type ValidSet } from './render';

export type Action =
  /** `stack` is set if a pull request has already proposed the Stack. `hold` is why its first plan needs a person. */
  | { type: 'create'; member: Member; generated: Generated; hold: string | undefined }
  | { type: 'update'; member: Member; stack: Stack; generated: Generated }
  | { type: 'suspend'; stack: Stack; why: string };

/** What has to be done so that a set's Stacks match a scan. No action deletes a Stack. */
export interface Plan {
  actions: Action[];
  problems: FolderProblem[];
  skipped: FolderChange[];
  /** How many Stacks the set has once the actions are done, not counting vanished ones. */
  size: number;
  /** True if some folders are left as they are until the Terragrunt units have been listed. */
  isWaiting: boolean;
}

interface Context {
  set: ValidSet;
  neighbours: Neighbours;
  byName: Map<string, Stack>;
  membersAt: Map<string, Member[]>;
  membersNamed: Map<string, Member[]>;
  /** The Stacks whose folders have gone. Any new folder may be one of them under another name. */
  vanished: Stack[];
  /** The paths that the set's Stacks have watched until now. */
  watched: Set<string>;
  scan: Scan;
}

/** Works out what a set should do. `stacks` has every Stack in its namespace. This function writes nothing. */
export async function planSet(set: ValidSet, scan: Scan, stacks: Stack[]): Promise<Plan> {
  const isOwned = ({ metadata }: Stack): boolean => metadata.labels?.[STACK_SET_LABEL] === set.metadata.name;
  const owned = stacks.filter(isOwned);
  const { members, unmatched } = await matchStacks(set, scan, owned);
  const vanished = unmatched.filter((stack) => !isProposed(stack) && !stack.metadata.deletionTimestamp);
  const context: Context = {
    set,
    scan,
    neighbours: new Neighbours(
      set.spec.source,
      stacks.filter((stack) => !isOwned(stack)),
    ),
    byName: new Map(stacks.map((stack) => [stack.metadata.name, stack])),
    membersAt: groupBy(members, ({ path }) => path),
    membersNamed: groupBy(members, ({ name }) => name),
    vanished,
    watched: new Set(owned.flatMap(({ spec }) => spec.watchPaths ?? [])),
  };
  const plan: Plan = { actions: [], problems: [], skipped: [], size: 0, isWaiting: false };

  for (const stack of vanished) {
    const why = whyVanished(stack, context);
    if (!hasVanished(stack)) plan.actions.push({ type: 'suspend', stack, why });
    const message = `${why} Nothing was destroyed. If the folder has moved, add it to spec.renames. Otherwise delete the Stack; ${commandFor('abandon', stack.metadata)} leaves its resources in place.`;
    const where = { path: pathOf(stack), variant: variantOf(stack), stack: stack.metadata.name };
    plan.problems.push({ ...where, reason: 'Vanished', message });
  }
  for await (const member of withBreaks(members)) {
    const outcome = actionFor(member, context);
    const where = { path: member.path, variant: member.variant.name, stack: member.name || undefined };
    if (typeof outcome === 'string') plan.problems.push({ ...where, reason: 'Refused', message: outcome });
    else if (outcome) plan.actions.push(outcome);
    if (typeof outcome !== 'string' || member.stack) plan.size++;
  }
  for (const [path, folder] of scan.folders) {
    if (context.membersAt.has(path)) continue;
    const { type, message } =
      folder.type === 'root' ? (folder.objection ?? {}) : { type: 'refuse', message: folder.problem };
    if (message === undefined) plan.isWaiting = true;
    else if (type === 'skip') plan.skipped.push({ path, action: 'Skip', message });
    else plan.problems.push({ path, reason: 'Refused', message });
  }
  plan.size += owned.length - unmatched.length - members.filter(({ stack }) => stack).length;
  return plan;
}

/** Returns what to do for one member, if anything, or why nothing can be done. */
function actionFor(member: Member, context: Context): Action | string | undefined {
  const { stack, path } = member;
  if (stack?.metadata.deletionTimestamp) return undefined;
  const clash = stack ? undefined : nameClashOf(member, context);
  if (clash !== undefined) return clash;
  const origin = stack ? originOf(stack) : path;
  const generated = render(context.set, member, { origin, dependsOn: dependenciesOf(member, context) });
  if (typeof generated === 'string') return generated;
  if (stack && isUpToDate(stack, generated)) return undefined;
  const parsed = parseStackSpec(generated.spec);
  if (!parsed.valid) return `Its Stack would not be valid: ${parsed.problems.map(describeProblem).join('; ')}.`;
  if (stack && !isProposed(stack)) return { type: 'update', member, stack, generated };

  const twin = context.neighbours.twinOf(path, generated.spec);
  if (twin?.isSure)
    return `Stack ${twin.stack.metadata.name} already runs this folder. ${describeHandover(twin.stack, context.set.metadata.name)} Otherwise put the folder in spec.exclude.`;
  return { type: 'create', member, generated, hold: holdFor(member, twin?.stack, context) };
}

function nameClashOf(member: Member, { set, byName, membersNamed }: Context): string | undefined {
  const { name, path } = member;
  if (name === '') return 'The template gives it no name. Set metadata.name for it in spec.overrides.';
  const advice = 'Give it another name with metadata.name in spec.overrides.';
  const rival = membersNamed.get(name)?.find((other) => other !== member);
  if (rival)
    return `Its name, ${name}, is also that of ${[rival.path, rival.variant.name].filter(Boolean).join(' ')}. ${advice}`;
  const existing = byName.get(name);
  if (!existing) return undefined;
  const handover = pathOf(existing) === path && existing.metadata.labels?.[STACK_SET_LABEL] !== set.metadata.name;
  return `Another Stack is named ${name}. ${advice}${handover ? ` ${describeHandover(existing, set.metadata.name)}` : ''}`;
}

/** Returns why a new Stack might create resources that exist already, or that nobody meant to exist. */
function holdFor({ path }: Member, twin: Stack | undefined, { set, vanished, watched }: Context): string | undefined {
  if (vanished.length > 0) {
    const paths = nameSome([...new Set(vanished.map(pathOf))]);
    return `The folder ${path} is new, and the Stacks of ${paths} have vanished from StackSet ${set.metadata.name}. If it is one of those, this plan creates its resources again: add the move to spec.renames instead, and delete this Stack.`;
  }
  if (twin) return `Stack ${twin.metadata.name} runs the same folder, so this plan may create its resources again.`;
  return watched.has(path) ? `The folder ${path} was a module of another Stack until now.` : undefined;
}

/** A dependency with variants is matched by the variant's name. One that no Stack runs is left out. */
function dependenciesOf({ root, variant }: Member, { set, scan, membersAt, neighbours, byName }: Context): string[] {
  const names = root.dependencies.flatMap((path) => {
    const members = membersAt.get(path) ?? [];
    const same = members.filter((other) => other.variant.name === variant.name);
    const outside = neighbours.at(path).map(({ metadata }) => metadata.name);
    if (members.length === 0 && scan.folders.get(path)?.type === 'unknown') {
      // The dependency cannot be parsed, but this unit must still come after it.
      const kept = [...byName.values()].filter(
        (stack) => pathOf(stack) === path && stack.metadata.labels?.[STACK_SET_LABEL] === set.metadata.name,
      );
      return kept.length > 0 ? kept.map(({ metadata }) => metadata.name) : nameFor(set, { path, variant, root });
    }
    if (outside.length > 0 && members.every(({ stack }) => !stack)) return outside;
    return (same.length > 0 ? same : members).map(({ name }) => name);
  });
  return [...new Set(names)].sort();
}

function whyVanished(stack: Stack, { set, scan, membersAt }: Context): string {
  const path = currentPathOf(stack, set, scan);
  if (!scan.withCode.has(path)) return `The folder ${path} is no longer in the source.`;
  if (!scan.folders.has(path)) return `The set no longer includes the folder ${path}.`;
  const holder = membersAt.get(path)?.find(({ variant }) => variant.name === variantOf(stack));
  if (holder) return `The folder ${path} belongs to the older Stack ${holder.name}.`;
  return `The folder ${path} has other variants now.`;
}

function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}
