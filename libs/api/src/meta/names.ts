import { sha256 } from './hash';

const MAX_LABEL_LENGTH = 63;

/**
 * A Run's name is used in a label value and in its runner's host name, and each of those is limited to 63 characters.
 * The host name is up to five characters longer than the Run's name.
 */
export const MAX_RUN_NAME_LENGTH = MAX_LABEL_LENGTH - 5;

/** The most Stacks that one StackSet may have. */
export const MAX_STACKS_IN_SET = 5000;

/** Matches a DNS subdomain, which Kubernetes requires as the name of most objects. */
export const NAME_PATTERN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

/** Returns `name`, shortened if it exceeds `maxLength`. A shortened name ends in a hash, so that it stays distinct. */
export function fitName(name: string, maxLength = MAX_LABEL_LENGTH): string {
  if (name.length <= maxLength) return name;
  // The hash could be all digits, so "h" is put before it. The name may be used for a state Secret, and Terraform's
  // kubernetes backend refuses a Secret suffix that ends in "-<number>" (hashicorp/terraform,
  // internal/backend/remote-state/kubernetes/backend.go).
  const suffix = `-h${sha256(name).slice(0, 8)}`;
  return name.slice(0, maxLength - suffix.length).replace(/[-.]+$/, '') + suffix;
}

/**
 * Returns the name for a Stack's Run, such as `app-7` for Run number 7 of Stack `app`. The name is short enough to be a
 * label value, and to be the prefix of a pod's name.
 */
export function runName(stack: string, number: number): string {
  return `${fitName(stack, 48)}-${number}`;
}

/**
 * Returns the number in a Run's name: 7 for Run `app-7` of Stack `app`. Returns 0 if the name is not one that `runName`
 * gives for this Stack.
 */
export function runNumber(stack: string, name: string): number {
  const number = Number(/-([0-9]{1,8})$/.exec(name)?.[1] ?? 0);
  return runName(stack, number) === name ? number : 0;
}
