// Terragrunt evaluates a unit's configuration to find its dependencies, and that can run any command. So a set has a
// runner do it, through a Stack whose only output is the list of units.
import {
  findCondition,
  fitName,
  isObserved,
  parseOutputs,
  UNITS_OF_LABEL,
  type Ref,
  type Stack,
  type StackSetSpec,
  type StackSpecInput,
} from '@terrapulse/api';
import { failure, type Failure } from '@terrapulse/failures';
import type { RunFiles } from '@terrapulse/storage';
import { z } from 'zod';
import type { Generated } from '../plan/generated';

const unit = z.object({
  path: z.string(),
  dependencies: z.array(z.string()),
  includes: z.array(z.string()),
  reading: z.array(z.string()),
  isExcluded: z.boolean().optional(),
  problem: z.string().optional(),
});
export type Unit = z.infer<typeof unit>;

/** The fields of the template that a unit's configuration may need in order to be evaluated. */
const INHERITED = ['env', 'envFrom', 'files', 'credentials', 'cliConfigSecretRef', 'runner', 'planAs', 'timeouts'];
const REPLACED_BY_PLAN_AS = ['env', 'envFrom', 'files', 'runner'];
/** The kinds of file that a unit's configuration may take its dependencies from. */
const WATCHED = ['**/*.hcl', '**/*.yaml', '**/*.yml', '**/*.json'];

/** No folder's Stack has this name by default, because those never contain two dashes in a row. */
export const listerNameOf = (set: string): string => `${fitName(set, 40)}--units`;

/** Returns the Stack that lists a set's units. Fields with placeholders are left out, because it has no folder. */
export function listerOf(set: Ref, { source, template }: StackSetSpec, units: string[]): Generated {
  const written = template?.spec ?? {};
  const hasPlaceholder = (value: unknown): boolean => JSON.stringify(value ?? null).includes('${{');
  // If `planAs` has to be left out, the lister must not fall back on the identity that is meant for applies.
  const isForApplies = (field: string): boolean =>
    hasPlaceholder(written['planAs']) && REPLACED_BY_PLAN_AS.includes(field);
  const inherited = Object.entries(written).filter(
    ([field, value]) => INHERITED.includes(field) && !hasPlaceholder(value) && !isForApplies(field),
  );
  const spec: StackSpecInput = {
    ...Object.fromEntries(inherited),
    source,
    watchPaths: WATCHED,
    engine: { terragrunt: { listUnits: units } },
    drift: { action: 'Disabled' },
  };
  return { labels: { [UNITS_OF_LABEL]: set.name }, annotations: {}, spec, origin: '.', modules: [] };
}

/** Returns the units at `revision`, or `pending` if the lister has not got there, with its failure if it has one. */
export async function readUnits(
  lister: Stack,
  revision: string,
  files: RunFiles,
): Promise<{ units: Map<string, Unit> | 'pending'; failure?: Failure }> {
  if (!isObserved(lister)) return { units: 'pending' };
  const { settled, failure: cause } = lister.status ?? {};
  if (settled?.revision !== revision || findCondition(lister.status, 'Ready')?.status !== 'True') {
    const message = `Stack ${lister.metadata.name} could not list the Terragrunt units. ${cause?.message ?? ''}`;
    return { units: 'pending', failure: cause && failure(cause.reason, { ...cause, message }) };
  }
  const [output] = parseOutputs((await files.getOutputs(lister.metadata)) ?? '{}');
  if (output?.text === undefined) return { units: 'pending' };
  const units = z.array(unit).parse(JSON.parse(output.text));
  return { units: new Map(units.map((one) => [one.path, one])) };
}
