import { join } from 'node:path';
import { findUnits, noChanges } from '@terrapulse/engine';
import { Planned, Slot } from '@terrapulse/protocol';
import { clip } from '@terrapulse/text';
import type { JobContext } from '../job-context';
import { populateWorkspace } from '../prepare/populate-workspace';

/** Lists Terragrunt units in place of a plan, and uploads the list as the output `units`. */
export async function listUnits(context: JobContext): Promise<Planned> {
  await populateWorkspace(context, false);
  context.enter('plan');
  const { assign, engine, progress, workspace } = context;
  const found = await findUnits(assign.listUnits, { engine, progress, filtersFile: join(workspace.root, 'filters') });
  const units = found.map((unit) => ({ ...unit, problem: unit.problem && clip(context.mask(unit.problem), 500) }));
  // The output is marked sensitive so that it is not printed. It is long, and a unit's error may quote its values.
  const outputs = { units: { sensitive: true, type: 'string', value: JSON.stringify(units) } };
  await context.upload(Slot.OUTPUTS, Buffer.from(JSON.stringify(outputs)));
  return Planned.fromPartial({ hasChanges: false, changes: noChanges() });
}
