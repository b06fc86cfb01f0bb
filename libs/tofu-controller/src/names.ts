import { GROUP } from '@terrapulse/api';

/** The finalizer that keeps a deleted Terraform object from disappearing until its Stack is gone. */
export const FINALIZER = `${GROUP}/terraform`;
/**
 * Set this annotation to "false" on a Terraform object that has applied before, to let it start from an empty state.
 */
export const REQUIRE_STATE_ANNOTATION = `${GROUP}/require-existing-state`;
/** Chooses a Terraform object's engine: `tofu` or `terraform`. */
export const ENGINE_ANNOTATION = `${GROUP}/engine`;
/** The annotations of a Terraform object that each hold one field of its Stack's spec, as YAML. */
export const FIELD_ANNOTATIONS = {
  previews: `${GROUP}/previews`,
  planAs: `${GROUP}/plan-as`,
  watchPaths: `${GROUP}/watch-paths`,
};
/**
 * Marks a Terraform object that is being deleted and has had a Stack. The object then never gets a second Stack, which
 * would repeat the destroy. The value is the object's uid.
 */
export const HAD_STACK_ANNOTATION = `${GROUP}/had-stack`;
/** Marks a Stack that `terrapulse migrate` printed. That Stack replaces the Terraform object that it was made from. */
export const MIGRATED_ANNOTATION = `${GROUP}/migrated-from`;
/**
 * Set on a Stack that a Terraform object manages or once managed. The value is a `Takeover` (drive/takeover.ts) as
 * JSON.
 */
export const TAKEOVER_ANNOTATION = `${GROUP}/takeover`;

/**
 * The type of the condition that Terrapulse adds to a Terraform object. The condition says whether Terrapulse is
 * running the object as a Stack. It also lists the object's fields that behave differently under Terrapulse than under
 * tofu-controller.
 */
export const OWN_CONDITION = 'Terrapulse';

export const RECONCILE_ANNOTATION = 'reconcile.fluxcd.io/requestedAt';
export const BREAK_GLASS_ANNOTATION = 'break-the-glass.tf-controller/requestedAt';

/** The ServiceAccount of tofu-controller's runners. Uninstalling tofu-controller's chart deletes it. */
export const DEFAULT_ACCOUNT = 'tf-runner';

/** Returns whether the finalizer is one that tofu-controller adds. */
export function isOldFinalizer(name: string): boolean {
  return name === 'finalizers.tf.contrib.fluxcd.io' || name.startsWith('tf.dependency.of.');
}

/** Returns whether tofu-controller's branch planner made this object, to plan one pull request of another object. */
export function isBranchPlannerCopy({ labels }: { labels?: Record<string, string> }): boolean {
  return labels?.['infra.weave.works/branch-planner'] === 'true';
}

/**
 * Returns the labels or annotations without those that tools add for their own bookkeeping, and without those
 * that become fields of the Stack. Returns undefined if none remain.
 */
export function withoutBookkeeping(marks: Record<string, string> = {}): Record<string, string> | undefined {
  const own = Object.entries(marks).filter(
    ([name]) =>
      name !== HAD_STACK_ANNOTATION &&
      !Object.values(FIELD_ANNOTATIONS).includes(name) &&
      !/^(kubectl\.kubernetes\.io|reconcile\.fluxcd\.io|meta\.helm\.sh|break-the-glass\.tf-controller)\//.test(name) &&
      !/^(kustomize|helm)\.toolkit\.fluxcd\.io\/(name|namespace)$/.test(name),
  );
  return own.length > 0 ? Object.fromEntries(own) : undefined;
}
