import {
  fillTemplate,
  fitName,
  mergeTemplates,
  slugOf,
  STACK_SET_LABEL,
  templateValuesOf,
  VARIANT_ANNOTATION,
  type Problem,
  type StackSet,
  type StackSetSpec,
  type StackSpecInput,
  type Validated,
} from '@terrapulse/api';
import { covers } from '../patterns';
import type { Root } from '../scan/scan';
import type { Variant } from '../scan/variants';
import type { Generated } from './generated';

/** A StackSet whose spec has been validated. */
export type ValidSet = Pick<StackSet, 'metadata' | 'status'> & { spec: StackSetSpec };

/** One Stack that a set should have. */
export interface Entry {
  path: string;
  variant: Variant;
  root: Root;
}

type Template = NonNullable<StackSetSpec['template']>;

function templateFor({ template = {}, overrides = [] }: StackSetSpec, { path, variant }: Entry): Template {
  return overrides
    .filter(({ paths }) => paths.some((pattern) => covers(pattern, path)))
    .filter(({ variants }) => variants?.includes(variant.name ?? '') ?? true)
    .reduce<Template>((merged, { metadata, spec }) => mergeTemplates(merged, { metadata, spec }), template);
}

/** Returns the name for an entry's new Stack. It is empty if the template needs a placeholder that has no value. */
export function nameFor({ metadata, spec }: ValidSet, entry: Entry): string {
  const { path, variant } = entry;
  const template = templateFor(spec, entry).metadata?.name;
  if (template === undefined) return fitName(slugOf([metadata.name, path, variant.name].join('/')));
  const problems: Problem[] = [];
  const name = fillTemplate(template, templateValuesOf(path, variant.name), problems);
  return problems.length > 0 ? '' : fitName(slugOf(name));
}

/** Returns the content of an entry's Stack, or the placeholders that have no value. Pure. */
export function render(
  set: ValidSet,
  entry: Entry,
  { origin, dependsOn }: { origin: string; dependsOn: string[] },
): Validated<Generated> {
  const { path, variant, root } = entry;
  const { metadata: { labels, annotations } = {}, spec: { backend, workspace, ...others } = {} } = templateFor(
    set.spec,
    entry,
  );
  const problems: Problem[] = [];
  const filled = fillTemplate(
    { metadata: { labels, annotations }, spec: others },
    templateValuesOf(path, variant.name),
    problems,
  );
  // A folder that has moved keeps its state, even if the template names the state after the folder.
  const ofState = fillTemplate({ spec: { backend, workspace } }, templateValuesOf(origin, variant.name), problems);
  if (problems.length > 0) return { valid: false, problems };

  const written = { ...filled.spec, ...ofState.spec } as Partial<StackSpecInput>;
  const listOf = <T>(items: T[]): T[] | undefined => (items.length > 0 ? items : undefined);
  const spec: StackSpecInput = {
    ...written,
    source: set.spec.source,
    path,
    // A pattern also covers the folders below it, so it may select more for destruction than was meant.
    approval:
      written.destroy && written.approval?.mode !== 'PlanOnly'
        ? { ...written.approval, mode: 'Manual' }
        : written.approval,
    workspace: variant.workspace ?? written.workspace,
    watchPaths: root.watchPaths && [...root.watchPaths, ...(written.watchPaths ?? [])],
    engine: root.isUnit
      ? { ...written.engine, terragrunt: written.engine?.terragrunt ?? {} }
      : written.engine && { ...written.engine, terragrunt: undefined },
    varsFrom: listOf([
      ...(written.varsFrom ?? []),
      ...(variant.varFile === undefined ? [] : [{ file: variant.varFile }]),
    ]),
    dependsOn: listOf([...(written.dependsOn ?? []), ...dependsOn.map((name) => ({ name }))]),
  };
  const value = {
    labels: { ...filled.metadata.labels, [STACK_SET_LABEL]: set.metadata.name },
    annotations: {
      ...filled.metadata.annotations,
      ...(variant.name !== undefined && { [VARIANT_ANNOTATION]: variant.name }),
    },
    spec,
    origin,
    modules: root.modules,
  };
  return { valid: true, value };
}
