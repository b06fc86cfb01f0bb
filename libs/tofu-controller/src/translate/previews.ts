import { describeProblem, parseStackSpec, type StackSpecInput } from '@terrapulse/api';
import { messageOf } from '@terrapulse/text';
import { parse } from 'yaml';
import { FIELD_ANNOTATIONS, isBranchPlannerCopy } from '../names';
import type { TerraformSpec } from '../terraform';
import type { Diagnostics } from './diagnostics';
import type { Manifest } from './manifest';

type Field = keyof typeof FIELD_ANNOTATIONS;
type Fields = Pick<StackSpecInput, Field>;

/** The Secret that the branch planner reads unless its ConfigMap names another. */
const DEFAULT_SECRET = 'branch-planner-token';

/**
 * Returns the Stack's settings for pull requests, which come from the object's annotations.
 *
 * Nothing that the branch planner leaves in a cluster shows that it had selected an object. `spec.branchPlanner` only
 * filters by path, and the planner's ConfigMap is optional and may exist while the planner is off. Previews run the
 * code of anyone who can push a branch, so only an annotation turns them on.
 */
export function previewsOf(spec: TerraformSpec, metadata: Manifest['metadata'], diagnostics: Diagnostics): Fields {
  if (isBranchPlannerCopy(metadata))
    diagnostics.block(
      'metadata.labels',
      "this object is the branch planner's copy for one pull request, which previews replace; stop the branch planner, and delete the copy",
    );
  const fields: Fields = {};
  for (const field of ['planAs', 'watchPaths', 'previews'] as const) {
    const text = metadata.annotations?.[FIELD_ANNOTATIONS[field]];
    if (text === undefined) continue;
    const result = read(field, text, { ...fields, source: { flux: { kind: spec.sourceRef.kind, name: 'source' } } });
    const where = `annotation ${FIELD_ANNOTATIONS[field]}`;
    if ('value' in result) Object.assign(fields, { [field]: result.value });
    // A mistake in `previews` need not stop applies. The other two fields change ordinary Runs as well.
    else if (field === 'previews')
      diagnostics.note(where, `is ignored, so pull requests get no plans: ${result.problem}`);
    else diagnostics.block(where, result.problem);
  }
  const isAskedFor = metadata.annotations?.[FIELD_ANNOTATIONS.previews] !== undefined;
  if (spec.branchPlanner && !isAskedFor)
    diagnostics.note(
      'spec.branchPlanner',
      `pull requests get no plans until the object has the annotation ${FIELD_ANNOTATIONS.previews}, such as "{forge: GitHub, useApplyIdentity: true}"`,
    );
  // `watchPaths` is not set for the user, because a merged change outside the path would then start no Run. Under
  // tofu-controller it does, whatever `enablePathScope` says.
  if (spec.branchPlanner?.enablePathScope && fields.previews && !fields.watchPaths)
    diagnostics.note(
      'spec.branchPlanner.enablePathScope',
      `has no effect, so every pull request is planned; the annotation ${FIELD_ANNOTATIONS.watchPaths} limits both previews and ordinary Runs to some paths`,
    );
  return fields;
}

/** Parses an annotation's YAML, and checks it as `field` of a Stack that has the `others`. */
function read(field: Field, text: string, others: StackSpecInput): { value: unknown } | { problem: string } {
  let value: unknown;
  try {
    // The round trip refuses an alias that contains itself.
    value = JSON.parse(JSON.stringify(parse(text, { logLevel: 'error', prettyErrors: false })));
  } catch (error) {
    return { problem: `it is not valid YAML (${messageOf(error).split('\n')[0] ?? ''})` };
  }
  if (field === 'previews' && typeof value === 'object' && value !== null && !Array.isArray(value))
    value = { secretRef: { name: DEFAULT_SECRET }, ...value };
  const parsed = parseStackSpec({ ...others, [field]: value });
  return parsed.valid ? { value } : { problem: parsed.problems.map(describeProblem).join('; ') };
}
