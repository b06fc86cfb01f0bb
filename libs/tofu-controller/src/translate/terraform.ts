import { ALLOW_NAMESPACES_ANNOTATION, type StackSpecInput } from '@terrapulse/api';
import { BREAK_GLASS_ANNOTATION, ENGINE_ANNOTATION, REQUIRE_STATE_ANNOTATION } from '../names';
import { terraformSpec, type TerraformSpec } from '../terraform';
import { backendOf } from './backend';
import { healthChecksOf, webhooksOf } from './checks';
import { filesOf, inSource, outputsOf, variablesOf } from './inputs';
import type { Manifest } from './manifest';
import { policyOf } from './policy';
import { previewsOf } from './previews';
import { unlessBlank, Diagnostics, unlessEmpty, type Translation } from './diagnostics';
import { runnerOf } from './runner';

export interface TranslationContext {
  /** True if the object has applied before. Its Stack must then not start from an empty state. */
  hasApplied: boolean;
  /** Whether the object's namespace has the ServiceAccount `tf-runner`. Undefined if that is not known. */
  hasDefaultAccount: boolean | undefined;
  /**
   * True if the Stack will replace the object, as in `terrapulse migrate`. Some fields work only while the object
   * exists, so the translation then adds notes about them.
   */
  standsAlone?: boolean;
}

/**
 * Translates a Terraform object into a Stack's spec, with no side effects. Both the control plane and
 * `terrapulse migrate` use this function.
 */
export function translateTerraform({ metadata, spec: written }: Manifest, context: TranslationContext): Translation {
  const diagnostics = new Diagnostics();
  const spec = diagnostics.read(terraformSpec, written);
  if (!spec) return diagnostics.finish(undefined);
  const { kind, name, namespace } = spec.sourceRef;
  const elsewhere = (other: string | undefined): string | undefined =>
    other === metadata.namespace ? undefined : unlessBlank(other);
  const path = inSource(spec.path ?? '');
  const requiresState = context.hasApplied && metadata.annotations?.[REQUIRE_STATE_ANNOTATION] !== 'false';
  reportUnsupported(spec, metadata, diagnostics);
  if (context.standsAlone) {
    reportDriverOnlyFields(spec, diagnostics);
    const references = [spec.sourceRef, ...(spec.dependsOn ?? [])];
    for (const other of references.filter((reference) => elsewhere(reference.namespace)))
      diagnostics.note(
        other === spec.sourceRef ? 'spec.sourceRef' : 'spec.dependsOn',
        `from another namespace, ${other.namespace ?? ''}/${other.name} needs the annotation ${ALLOW_NAMESPACES_ANNOTATION}`,
      );
  }
  return diagnostics.finish({
    compatibility: 'TofuController',
    source: { flux: { kind, name, namespace: elsewhere(namespace) } },
    path: unlessBlank(path),
    engine: engineOf(spec, metadata, diagnostics),
    workspace: spec.workspace === 'default' ? undefined : unlessBlank(spec.workspace),
    varsFrom: variablesOf(spec, diagnostics),
    ...filesOf(spec, metadata.namespace, diagnostics),
    targets: unlessEmpty(spec.targets),
    destroy: spec.destroy === true || undefined,
    dependsOn: unlessEmpty(
      spec.dependsOn?.map((other) => ({ name: other.name, namespace: elsewhere(other.namespace) })),
    ),
    ...policyOf(spec, diagnostics),
    backend: unlessEmpty({
      ...backendOf(spec, metadata, diagnostics),
      requireExistingState: requiresState || undefined,
    }),
    planWebhooks: webhooksOf(spec, metadata, diagnostics),
    healthChecks: healthChecksOf(spec, diagnostics),
    outputs: outputsOf(spec),
    keep: unlessEmpty({
      jsonPlan: spec.storeReadablePlan === 'json' || undefined,
      inventory: spec.enableInventory === true || undefined,
    }),
    deletionPolicy: spec.destroyResourcesOnDeletion ? 'Destroy' : 'Orphan',
    ...runnerOf(spec, context.hasDefaultAccount, diagnostics),
    ...previewsOf(spec, metadata, diagnostics),
    suspend: spec.suspend === true || undefined,
  });
}

function engineOf(
  spec: TerraformSpec,
  metadata: Manifest['metadata'],
  diagnostics: Diagnostics,
): StackSpecInput['engine'] {
  const named = metadata.annotations?.[ENGINE_ANNOTATION];
  const name = named === 'tofu' || named === 'terraform' ? named : undefined;
  if (named !== name) diagnostics.block(`annotation ${ENGINE_ANNOTATION}`, 'must be tofu or terraform');
  const { parallelism = 0, upgradeOnInit = true } = spec;
  return unlessEmpty({
    name,
    parallelism: parallelism > 0 ? parallelism : undefined,
    upgrade: upgradeOnInit || undefined,
  });
}

/** Reports the fields that have no equivalent in a Stack. */
function reportUnsupported(
  spec: TerraformSpec,
  { annotations = {} }: Manifest['metadata'],
  diagnostics: Diagnostics,
): void {
  // In tofu-controller, `breakTheGlass` pauses a run so that a user can open a shell in the runner. Terrapulse does not
  // support that. The user expects a pause, so block the Stack instead of ignoring the field.
  const noShell = 'is not supported, so nothing runs while it is set; `terrapulse why` and `logs` show what a Run did';
  if (spec.breakTheGlass) diagnostics.block('spec.breakTheGlass', noShell);
  if (BREAK_GLASS_ANNOTATION in annotations)
    diagnostics.block(`annotation ${BREAK_GLASS_ANNOTATION} (breakTheGlass)`, noShell);
  if (spec.enterprise !== undefined) diagnostics.note('spec.enterprise', 'has no effect, as in tofu-controller');
  if (spec.refreshBeforeApply)
    diagnostics.note(
      'spec.refreshBeforeApply',
      'has no effect, as in tofu-controller: a saved plan is applied as it is',
    );
  if (spec.plan?.lock) diagnostics.note('spec.plan.lock', 'has no effect: plans take no lock, and applies always do');
}

/**
 * Adds notes about the fields that the user should review when a Stack replaces its Terraform object. Most of these
 * fields stop working once the object is gone.
 */
function reportDriverOnlyFields(
  { approvePlan = '', storeReadablePlan, enableInventory, tfstate, upgradeOnInit = true }: TerraformSpec,
  diagnostics: Diagnostics,
): void {
  if (upgradeOnInit)
    diagnostics.note(
      'spec.upgradeOnInit',
      'is on unless it is set to false, so the Stack has engine.upgrade, which takes the newest providers that fit and overrides a committed lock file; remove that to keep to the lock file',
    );
  if (approvePlan.startsWith('plan-'))
    diagnostics.note(
      'spec.approvePlan',
      `${approvePlan} is not carried over; put the id of the Stack's own plan in approval.planId`,
    );
  if (storeReadablePlan === 'human' || storeReadablePlan === 'json') {
    const json = storeReadablePlan === 'json' ? ', and keep.jsonPlan stores it as JSON' : '';
    diagnostics.note(
      'spec.storeReadablePlan',
      `no tfplan-… object is written; \`terrapulse plan\` prints the plan${json}`,
    );
  }
  if (enableInventory)
    diagnostics.note('spec.enableInventory', 'keep.inventory stores it in a Secret, and not in status');
  if ((tfstate?.forceUnlock ?? 'no') !== 'no')
    diagnostics.note(
      'spec.tfstate.forceUnlock',
      "is not carried over: a dead runner's lock is released by itself, and any other with `terrapulse state unlock`",
    );
}
