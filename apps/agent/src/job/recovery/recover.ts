import { plannedResourcesIn, type PlannedResource, type PlanOptions } from '@terrapulse/engine';
import { Doubts, Slot, type Planned, type Recovery } from '@terrapulse/protocol';
import { count } from '@terrapulse/text';
import type { JobContext } from '../job-context';
import type { ShownPlan } from '../plan/show-plan';
import { dependentImports, checkImports, onlyUpdates, otherObjects, suspectImports } from './check-imports';
import { classifyResources } from './classify';
import { tryImports, writeImports } from './dry-run';
import { Imports } from './imports';
import { madeAgain } from './missing';

/** Makes a new saved plan for the job, replacing any earlier one, and returns its contents. */
export type MakePlan = (options: PlanOptions) => Promise<ShownPlan>;

export interface Recovered {
  /** The saved plan, or undefined if nothing may be applied yet. */
  shown: ShownPlan | undefined;
  recovery: Recovery;
}

const MAX_NAMED = 10;
const WAITS_FOR_REFRESH = 'It is tried again once the state is up to date.';

/**
 * Lists the resources that a plan would create a second time. An apply that is killed can leave resources that it
 * created out of the state, and the next plan then creates them again. `shown` must be a plan without imports.
 */
export async function findMadeAgain(context: JobContext, shown: ShownPlan): Promise<Planned['madeAgain']> {
  const addresses = madeAgain(await doubtsOf(context), await plannedResourcesIn(shown.json), context);
  return { total: addresses.length, first: addresses.slice(0, MAX_NAMED).map((it) => context.maskAddress(it)) };
}

/**
 * Plans the import of the resources that killed applies created but that are not in the state. `ordinary` is the plan
 * without imports. If every missing resource can be imported or may be created again, the new plan also makes the
 * changes that the killed apply did not reach. Otherwise the new plan creates and deletes nothing.
 */
export async function recover(context: JobContext, ordinary: ShownPlan, makePlan: MakePlan): Promise<Recovered> {
  const { verdicts, candidates, outdated, warnings } = classifyResources(
    await doubtsOf(context),
    await plannedResourcesIn(ordinary.json),
    context,
  );
  for (const warning of warnings) context.progress.warn(warning);
  const imports = new Imports(candidates, verdicts);
  const result = (shown: ShownPlan | undefined): Recovered => ({ shown, recovery: imports.report(context) });
  if (outdated.length > 0) {
    // `outdated` lists the addresses at which the state still has an object that the killed apply destroyed. An engine
    // ignores an import block for an address that is in the state. So first make a refresh-only plan, which removes
    // those objects from the state.
    imports.defer(candidates, WAITS_FOR_REFRESH);
    return result(await makePlan({ ...context.assign, refreshOnly: true, targets: outdated }));
  }
  if (candidates.length === 0) return result(imports.complete ? ordinary : undefined);
  let latest: PlannedResource[] = [];
  for (let untried = true; untried && imports.remaining.length > 0;) {
    context.log(`Trying ${count(imports.remaining.length, 'import')} in a plan.`);
    const dryRun = await tryImports(context, imports.remaining);
    imports.reject(dryRun.rejections);
    [latest, untried] = [dryRun.plan, dryRun.unfinished];
  }
  return result(await savePlan(context, imports, latest, makePlan));
}

/**
 * Makes the saved plan with the remaining imports. Dropping one import changes the plan for the others, so the plan is
 * checked and made again until no import is dropped.
 */
async function savePlan(
  context: JobContext,
  imports: Imports,
  dryRun: PlannedResource[],
  makePlan: MakePlan,
): Promise<ShownPlan | undefined> {
  for (let latest = dryRun; ;) {
    const { complete } = imports;
    if (!complete) imports.defer(dependentImports(imports.remaining, imports.expectedOf(latest)));
    const candidates = imports.remaining;
    if (candidates.length === 0 && !complete) return undefined;
    await writeImports(context, candidates);
    const targets = complete ? context.assign.targets : candidates.map(({ address }) => address);
    const shown = await makePlan({ ...context.assign, targets });
    latest = await plannedResourcesIn(shown.json);
    const { rejections, unplanned } = checkImports(candidates, latest);
    imports.reject(rejections);
    imports.defer(unplanned);
    if (imports.remaining.length < candidates.length) continue;
    if (complete || latest.every(onlyUpdates)) {
      for (const warning of otherObjects(candidates, latest)) context.progress.warn(warning);
      return shown;
    }
    if (dependentImports(candidates, latest).length === 0) imports.defer(suspectImports(candidates, latest));
  }
}

async function doubtsOf(context: JobContext): Promise<Doubts> {
  const bytes = await context.download(Slot.DOUBTS);
  if (!bytes) throw new Error('The control plane sent no list of the resources in doubt.');
  return Doubts.decode(bytes);
}
