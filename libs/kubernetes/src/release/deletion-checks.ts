import {
  NOTIFIERS,
  POLICIES,
  PULL_REQUESTS,
  RUNNER_POOLS,
  RUNS,
  STACK_SETS,
  STACKS,
  type ResourceType,
} from '@terrapulse/api';
import { NAMESPACES, type Store, type DeletionChecks } from '@terrapulse/platform';

export const CRDS: ResourceType = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  plural: 'customresourcedefinitions',
};
/** Terrapulse's kinds, in the order in which an uninstall deletes their CRDs. */
export const OUR_TYPES: ResourceType[] = [STACK_SETS, STACKS, RUNS, RUNNER_POOLS, PULL_REQUESTS, POLICIES, NOTIFIERS];
export const CRD_NAMES = OUR_TYPES.map(crdOf);

export function crdOf({ plural, apiVersion }: ResourceType): string {
  return `${plural}.${apiVersion.replace(/\/.*/, '')}`;
}

export function deletionChecksOf(store: Store): DeletionChecks {
  const isEnding = async (type: ResourceType, name: string): Promise<boolean> => {
    const object = await store.get(type, { namespace: '', name });
    return !object || object.metadata.deletionTimestamp !== undefined;
  };
  return {
    isNamespaceDeleting: (namespace) => isEnding(NAMESPACES, namespace),
    isCrdDeleting: (type) => isEnding(CRDS, crdOf(type)),
    areOwnCrdsDeleting: async () =>
      (await Promise.all([STACKS, RUNS].map((type) => isEnding(CRDS, crdOf(type))))).includes(true),
  };
}
