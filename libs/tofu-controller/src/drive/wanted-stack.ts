import {
  ALLOW_NAMESPACES_ANNOTATION,
  ALLOW_PREVIEWS_ANNOTATION,
  canonicalJson,
  CHECK_REQUESTED_AT_ANNOTATION,
  DRIVEN_LABEL,
  DRIVER_DELETED_ANNOTATION,
  parseStackSpec,
  REQUESTED_AT_ANNOTATION,
  type Draft,
  type Run,
  type Stack,
  type StackSpecInput,
} from '@terrapulse/api';
import { MIGRATED_ANNOTATION, RECONCILE_ANNOTATION, TAKEOVER_ANNOTATION } from '../names';
import type { Terraform } from '../terraform';
import { approvedPlanOf, takeoverOf, withIdUsed } from './takeover';

/**
 * Returns how a Stack relates to the Terraform object of the same name. `driven` means that the object manages the
 * Stack, or will do so once the Stack exists. `successor` means that the Stack was migrated from the object and
 * replaces it. `unrelated` means that the two only share a name.
 */
export function relationOf(stack: Stack | undefined): 'driven' | 'successor' | 'unrelated' {
  const annotations = stack?.metadata.annotations ?? {};
  if (MIGRATED_ANNOTATION in annotations) return 'successor';
  return !stack || TAKEOVER_ANNOTATION in annotations ? 'driven' : 'unrelated';
}

export interface Observed {
  object: Terraform;
  stack: Stack | undefined;
  lastRun: Run | undefined;
}

/**
 * Returns the Stack that the object should have. The Stack gets no owner reference, so that garbage collection does not
 * delete it. The object's labels are not copied to the Stack either, because a GitOps tool could then take the Stack
 * for its own and prune it.
 */
export function wantedStack({ object, stack, lastRun }: Observed, translated: StackSpecInput): Draft<Stack> {
  const { namespace, name, annotations = {} } = object.metadata;
  const approvePlan = object.spec?.approvePlan;
  const before = takeoverOf(object, stack);
  const byHand = stack?.spec.suspend === true && !before.suspended;
  const takeover = { ...withIdUsed(before, stack, lastRun), suspended: !byHand && translated.suspend };
  // `terrapulse abandon` ends a stuck destroy by setting the Stack's `deletionPolicy` to Orphan. Keep that value
  // instead of restoring the object's policy.
  const abandoned = stack?.metadata.deletionTimestamp !== undefined && stack.spec.deletionPolicy !== 'Destroy';
  const request = annotations[RECONCILE_ANNOTATION];
  const {
    [ALLOW_NAMESPACES_ANNOTATION]: replaced,
    [ALLOW_PREVIEWS_ANNOTATION]: replacedToo,
    [DRIVER_DELETED_ANNOTATION]: stale,
    ...kept
  } = stack?.metadata.annotations ?? {};
  const grant = annotations[ALLOW_NAMESPACES_ANNOTATION];
  const previewGrant = annotations[ALLOW_PREVIEWS_ANNOTATION];
  const isNewRequest = request !== undefined && request !== kept[CHECK_REQUESTED_AT_ANNOTATION];
  return {
    metadata: {
      namespace,
      name,
      labels: { ...stack?.metadata.labels, [DRIVEN_LABEL]: 'Terraform' },
      annotations: {
        ...kept,
        ...(grant !== undefined && { [ALLOW_NAMESPACES_ANNOTATION]: grant }),
        ...(previewGrant !== undefined && { [ALLOW_PREVIEWS_ANNOTATION]: previewGrant }),
        ...(isNewRequest && { [REQUESTED_AT_ANNOTATION]: request, [CHECK_REQUESTED_AT_ANNOTATION]: request }),
        ...(object.metadata.deletionTimestamp !== undefined && { [DRIVER_DELETED_ANNOTATION]: 'true' }),
        [TAKEOVER_ANNOTATION]: canonicalJson(takeover),
      },
    },
    spec: {
      ...translated,
      approval: { ...translated.approval, planId: approvedPlanOf(approvePlan, takeover) },
      deletionPolicy: abandoned ? 'Orphan' : translated.deletionPolicy,
      suspend: byHand || translated.suspend,
    },
  };
}

/**
 * Returns the Stack's current spec with `suspend` set. This is used while the Terraform object's spec cannot be
 * translated, or while tofu-controller is still running. Only `deletionPolicy` is still updated from the object.
 * Previews are turned off, because removing their annotation could not stop them meanwhile.
 */
export function pausedSpec({ spec: objectSpec }: Terraform, { spec }: Stack): StackSpecInput {
  return {
    ...spec,
    suspend: true,
    previews: undefined,
    deletionPolicy: objectSpec?.destroyResourcesOnDeletion ? 'Destroy' : 'Orphan',
  };
}

export function isAsWanted(stack: Stack, { metadata, spec }: Draft<Stack>): boolean {
  // The specs are compared after parsing, because the API server has filled in defaults in the stored spec.
  const content = ({ labels, annotations }: Draft<Stack>['metadata'], written: StackSpecInput): string =>
    canonicalJson([labels, annotations, parseStackSpec(written)]);
  return content(stack.metadata, stack.spec) === content(metadata, spec);
}
