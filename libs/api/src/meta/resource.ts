export const GROUP = 'terrapulse.dev';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;

/**
 * Set on objects that belong to a Stack. The value is the Stack's name. This label, like every label, annotation and
 * finalizer in this file, is public API that users and tools may rely on.
 */
export const STACK_LABEL = `${GROUP}/stack`;
export const RUN_LABEL = `${GROUP}/run`;
/**
 * Set on a runner pod that belongs to a RunnerPool. The value is the pool's name. Such a pod has no Stack or Run label,
 * because it can serve many Runs.
 */
export const POOL_LABEL = `${GROUP}/pool`;
/**
 * Set on a preview's Run. The value is the PullRequest's name. A preview has no Stack label, because it is no part of
 * the Stack's history.
 */
export const PULL_REQUEST_LABEL = `${GROUP}/pull-request`;
/** Set on a PullRequest. The value identifies the repository, together with the Secret and the check's name. */
export const REPOSITORY_LABEL = `${GROUP}/repository`;
export const OUTPUTS_LABEL = `${GROUP}/outputs-of`;
/** On a Stack. Setting a new value makes the Stack fetch its source again, and retry a failed Run at once. */
export const REQUESTED_AT_ANNOTATION = `${GROUP}/requested-at`;
/** On a Stack. Setting a new value makes the Stack fetch its source again. A cancelled or failed Run is not retried. */
export const REFRESH_REQUESTED_AT_ANNOTATION = `${GROUP}/refresh-requested-at`;
/** On a Stack. Any new value starts a drift check without waiting for the next one to be due. */
export const CHECK_REQUESTED_AT_ANNOTATION = `${GROUP}/check-requested-at`;
/**
 * Marks a Stack that a controller manages on behalf of another object with the same name, such as a tofu-controller
 * `Terraform` object. That object is said to drive the Stack. The label's value is the object's kind.
 */
export const DRIVEN_LABEL = `${GROUP}/driven-by`;
/**
 * Set on a Stack that has `DRIVEN_LABEL`, once the object that the Stack was made for has been deleted. If such a Stack
 * is deleted without this annotation, none of its resources are destroyed.
 */
export const DRIVER_DELETED_ANNOTATION = `${GROUP}/driver-deleted`;
/** On a Stack or a Flux source. Lists the namespaces whose Stacks may refer to the object. `*` allows all. */
export const ALLOW_NAMESPACES_ANNOTATION = `${GROUP}/allow-namespaces`;
/**
 * On a Stack. Lists the namespaces whose pull requests may preview this Stack with their planned outputs, and show the
 * result on their forge. `*` allows all.
 */
export const ALLOW_PREVIEWS_ANNOTATION = `${GROUP}/allow-previews-from`;
/**
 * On a namespace. If the value is "true", every plan in the namespace must be approved by a user who has permission to
 * approve Runs.
 */
export const REQUIRE_APPROVAL_LABEL = `${GROUP}/require-approval`;
/** The Stack controller sets this on a Run to stop that Run, so that a newer Run can start. The value says why. */
export const SUPERSEDED_ANNOTATION = `${GROUP}/superseded`;
/**
 * A size in bytes. On an ended Run, it is the storage that the Run's log and the text of its plan take up. On a Secret,
 * it is the storage that the Secret's content takes up.
 */
export const STORED_BYTES_ANNOTATION = `${GROUP}/stored-bytes`;
/**
 * On a Run that has ended and been cleaned up. The value is the Run's uid. The control plane leaves Runs with this
 * label out of its cache.
 */
export const ENDED_LABEL = `${GROUP}/ended`;
/**
 * Delays a Run's deletion until the Run has released its runner and its lock on the state, and its stored files that
 * may hold secrets (such as its inputs) have been deleted.
 */
export const RUN_FINALIZER = `${GROUP}/run`;

/** Delays a Stack's deletion until its resources are destroyed. Used if the Stack's `deletionPolicy` is `Destroy`. */
export const DESTROY_FINALIZER = `${GROUP}/destroy`;
/**
 * Delays the deletion of a state Secret until the state has been copied elsewhere. Otherwise deleting a namespace would
 * lose the state.
 */
export const STATE_FINALIZER = `${GROUP}/state`;

export interface Ref {
  namespace: string;
  name: string;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
}

/** The metadata that a writer supplies. */
export interface DraftMeta extends Ref {
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
}

export interface ObjectMeta extends DraftMeta {
  uid: string;
  resourceVersion: string;
  creationTimestamp: string;
  generation?: number;
  deletionTimestamp?: string;
}

export interface Resource {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

/** An object that has not been stored yet. */
export type Draft<T extends Resource> = Omit<T, 'apiVersion' | 'kind' | 'metadata'> & { metadata: DraftMeta };

/** Names a kind of object, and ties that name to its TypeScript type. */
export interface ResourceType<T extends Resource = Resource> {
  readonly apiVersion: string;
  readonly kind: T['kind'];
  readonly plural: string;
  /** Never set at run time. It exists so that TypeScript can infer `T`. */
  readonly shape?: T;
}

export function keyOf(ref: Ref): string {
  return `${ref.namespace}/${ref.name}`;
}

export function refOf(key: string): Ref {
  const slash = key.indexOf('/');
  return { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

export function ownerReferenceTo({ apiVersion, kind, metadata }: Resource): OwnerReference {
  return { apiVersion, kind, name: metadata.name, uid: metadata.uid };
}

export function hasFinalizer({ metadata }: Resource, finalizer: string): boolean {
  return metadata.finalizers?.includes(finalizer) === true;
}

export function withFinalizer<T extends Resource>(object: T, finalizer: string, present: boolean): T {
  const others = object.metadata.finalizers?.filter((name) => name !== finalizer) ?? [];
  return { ...object, metadata: { ...object.metadata, finalizers: present ? [...others, finalizer] : others } };
}

export function timestamp(ms: number): string {
  return new Date(ms).toISOString();
}
