import { sha256 } from './hash';

const MAX_LABEL_LENGTH = 63;

/** A Run's name is a label value, and with five more characters its runner's host name. */
export const MAX_RUN_NAME_LENGTH = MAX_LABEL_LENGTH - 5;

/** A DNS subdomain, which is what Kubernetes takes as the name of most objects. */
export const NAME_PATTERN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

/** Shortens a name that is too long, and keeps it distinct by a hash of the whole. */
export function fitName(name: string, maxLength = MAX_LABEL_LENGTH): string {
  if (name.length <= maxLength) return name;
  // The letter keeps the name from ending in "-<number>", which Terraform refuses for state.
  const suffix = `-h${sha256(name).slice(0, 8)}`;
  return name.slice(0, maxLength - suffix.length).replace(/[-.]+$/, '') + suffix;
}

/** Short enough to be a label value, and the stem of a pod's name. */
export function runName(stack: string, number: number): string {
  return `${fitName(stack, 48)}-${number}`;
}

/** 0 for a name that the Stack would not have given. */
export function runNumber(stack: string, name: string): number {
  const number = Number(/-([0-9]{1,8})$/.exec(name)?.[1] ?? 0);
  return runName(stack, number) === name ? number : 0;
}
