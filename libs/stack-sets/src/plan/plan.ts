import {
  describeProblem,
  parseStackSpec,
  type FolderChange,
  type FolderProblem,
  type KeptName,
  type Stack,
} from '@terrapulse/api';
import { commandFor } from '@terrapulse/text';
import type { Scan } from '../scan/scan';
import { withBreaks } from '../with-breaks';
import { dependenciesOf, type DependencyContext } from './dependencies';
import { belongsTo, hasVanished, isProposed, isUpToDate, pathOf, type Generated } from './generated';
import { FirstPlanHolds } from './holds';
import { currentPathOf, matchStacks, variantOf, type Member } from './match';
import { describeHandover, Neighbours } from './neighbours';
import { render, type ValidSet } from './render';

export type Action =
  /** `member.stack` is set if a pull request has proposed the Stack. `hold` is why its first plan needs a person. */
  | { type: 'create'; member: Member; generated: Generated; hold: string | undefined }
  | { type: 'update'; member: Member; stack: Stack; generated: Generated }
  /** `why` is unset for a proposed Stack that someone has resumed. */
  | { type: 'suspend'; stack: Stack; why: string | undefined };

type Verdict = Action | { type: 'keep' } | { type: 'refuse'; message: string };

/** What has to be done so that a set's Stacks match a scan. No action deletes a Stack. */
export interface Plan {
  actions: Action[];
  problems: FolderProblem[];
  skipped: FolderChange[];
  keptNames: KeptName[];
  /** How many Stacks the set has once the actions are done, not counting vanished ones. */
  size: number;
  /** True if some folders are left as they are until the Terragrunt units have been listed. */
  isWaiting: boolean;
}

interface Context extends DependencyContext {
  byName: Map<string, Stack>;
  membersNamed: Map<string, Member[]>;
  holds: FirstPlanHolds;
}

/** Works out what a set should do. `stacks` has every Stack in its namespace. This function writes nothing. */
export async function planSet(set: ValidSet, scan: Scan, stacks: Stack[]): Promise<Plan> {
  const isOwned = (stack: Stack): boolean => belongsTo(stack, set.metadata);
  const owned = stacks.filter(isOwned);
  const { members, unmatched, keptNames } = await matchStacks(set, scan, owned);
  const vanished = unmatched.filter((stack) => !isProposed(stack) && !stack.metadata.deletionTimestamp);
  const neighbours = new Neighbours(
    set.spec.source,
    stacks.filter((stack) => !isOwned(stack)),
  );
  const context: Context = {
    set,
    scan,
    owned,
    neighbours,
    byName: new Map(stacks.map((stack) => [stack.metadata.name, stack])),
    membersAt: groupBy(members, ({ path }) => path),
    membersNamed: groupBy(members, ({ name }) => name),
    holds: new FirstPlanHolds(set, { owned, vanished: [...vanished, ...neighbours.without(scan.withCode)] }),
  };
  const unread = owned.length - unmatched.length - members.filter(({ stack }) => stack).length;
  const plan: Plan = { actions: [], problems: [], skipped: [], keptNames, size: unread, isWaiting: false };

  for (const stack of unmatched.filter((one) => isProposed(one) && one.spec.suspend !== true))
    plan.actions.push({ type: 'suspend', stack, why: undefined });
  for (const stack of vanished) {
    const { why, advice } = whyVanished(stack, context);
    if (!hasVanished(stack) || stack.spec.suspend !== true) plan.actions.push({ type: 'suspend', stack, why });
    const message = `${why} Nothing was destroyed. ${advice} ${commandFor('abandon', stack.metadata)} deletes the Stack, and leaves its resources in place.`;
    const where = { path: pathOf(stack), variant: variantOf(stack), stack: stack.metadata.name };
    plan.problems.push({ ...where, reason: 'Vanished', message });
  }
  for await (const member of withBreaks(members)) {
    const verdict = judge(member, context);
    const where = { path: member.path, variant: member.variant.name, stack: member.name || undefined };
    if (verdict.type === 'refuse') plan.problems.push({ ...where, reason: 'Refused', message: verdict.message });
    else if (verdict.type !== 'keep') plan.actions.push(verdict);
    if (verdict.type !== 'refuse' || member.stack) plan.size++;
  }
  for (const [path, folder] of scan.folders) {
    if (folder.type === 'pending') plan.isWaiting = true;
    else if (folder.type === 'unreadable') plan.problems.push({ path, reason: 'Refused', message: folder.problem });
    else if (folder.objection && !context.membersAt.has(path)) {
      const { type, message } = folder.objection;
      if (type !== 'refuse') plan.skipped.push({ path, action: 'Skip', message });
      else plan.problems.push({ path, reason: 'Refused', message });
    }
  }
  return plan;
}

function judge(member: Member, context: Context): Verdict {
  const { set, neighbours, holds } = context;
  const { stack, path, origin } = member;
  const refuse = (message: string): Verdict => ({ type: 'refuse', message });
  if (stack?.metadata.deletionTimestamp) return { type: 'keep' };
  const clash = stack ? undefined : nameClashOf(member, context);
  if (clash !== undefined) return refuse(clash);
  const rendered = render(set, member, { origin, dependsOn: dependenciesOf(member, context) });
  if (!rendered.valid)
    return refuse(`The template cannot be filled in: ${rendered.problems.map(describeProblem).join('; ')}.`);
  const generated = rendered.value;
  if (stack && isUpToDate(stack, generated)) return { type: 'keep' };
  const parsed = parseStackSpec(generated.spec);
  if (!parsed.valid) return refuse(`Its Stack would not be valid: ${parsed.problems.map(describeProblem).join('; ')}.`);
  if (stack && !isProposed(stack)) return { type: 'update', member, stack, generated };

  const twin = neighbours.twinOf(path, generated.spec);
  if (!twin?.isSure) return { type: 'create', member, generated, hold: holds.reasonFor(member, twin?.stack) };
  const advice = `${describeHandover(twin.stack, set.metadata.name)} Otherwise put the folder in spec.exclude.`;
  return refuse(`Stack ${twin.stack.metadata.name} already runs this folder. ${advice}`);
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
  if (belongsTo(existing, set.metadata))
    return `Its name, ${name}, is that of the Stack of ${pathOf(existing)}. ${advice} If that folder has moved here, add it to spec.renames instead.`;
  const handover = pathOf(existing) === path ? ` ${describeHandover(existing, set.metadata.name)}` : '';
  return `Another Stack is named ${name}. ${advice}${handover}`;
}

function whyVanished(stack: Stack, { set, scan, membersAt }: Context): { why: string; advice: string } {
  const path = currentPathOf(stack, set, scan);
  const folder = scan.folders.get(path);
  const holder = membersAt.get(path)?.find(({ variant }) => variant.name === variantOf(stack));
  if (!scan.withCode.has(path))
    return {
      why: `The folder ${path} is no longer in the source.`,
      advice: 'If it has moved, add it to spec.renames.',
    };
  if (!folder || (folder.type === 'root' && folder.objection?.type === 'exclude'))
    return { why: `The set no longer includes the folder ${path}.`, advice: 'Include it again to resume the Stack.' };
  if (holder) return { why: `The folder ${path} belongs to Stack ${holder.name}.`, advice: 'This one is not needed.' };
  const advice = 'A variant cannot be renamed, so give it its old name again to keep its state.';
  return { why: `The folder ${path} has other variants now.`, advice };
}

function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}
