import { approvePlan, createOneOff, requestCancel, requestRetry } from '@terrapulse/actions';
import type { Ref, ResourceType, Run, RunOptions, RunSpec } from '@terrapulse/api';
import type { Store } from '@terrapulse/platform';
import type { BucketReader } from '@terrapulse/storage';

/** Something that a person may or may not do, in the terms of Kubernetes RBAC. */
export interface Access {
  verb: 'get' | 'list' | 'create' | 'update';
  /** One of Terrapulse's kinds, or a core kind such as ConfigMap or Secret. */
  type: ResourceType;
  /** Unset means in every namespace. */
  namespace?: string;
  /** Unset means on every object. */
  name?: string;
}

export const keyOfAccess = ({ verb, type, namespace = '', name = '' }: Access): string =>
  `${verb} ${type.plural} ${namespace} ${name}`;

/**
 * The person who sent a request to the dashboard, with clients that act under that person's identity. Every write goes
 * through these clients, and so does every read that the shared cache cannot answer.
 */
export interface Caller {
  /** Returns the person's user name. */
  whoAmI(): Promise<string>;
  store: Store;
  /** Reads the plans, logs and archived Runs that are kept in an S3 bucket. */
  bucket?: BucketReader;
  /**
   * Whether the person has this permission. It decides what the person sees of the shared cache, so it must reject if
   * the answer is unknown. It is called often, and again every few seconds while a page is open, so cache its answers.
   */
  may(access: Access): Promise<boolean>;
  /** Aborts when the person's session ends. */
  signal: AbortSignal;
  /** Approves the Run's plan. Throws if `planId` is not the plan that is waiting. */
  approve(run: Run, planId: string): Promise<void>;
  /** Requests that the Run be cancelled, without waiting for it to end. */
  cancel(run: Ref): Promise<unknown>;
  /** Requests that the Stack plan again. The Stack's own approval mode decides whether the new plan needs approval. */
  retry(stack: Ref, requestKey?: string): Promise<void>;
  /** Creates a single Run of the Stack with the given options, as `terrapulse run` does, once for each key. */
  runOnce(stack: Ref, options: RunOptions & Pick<RunSpec, 'recover'>, requestKey?: string): Promise<Run>;
}

/** Returns the Caller for a person's clients. Its actions call the same functions as the CLI's commands. */
export function callerOf(person: Omit<Caller, 'approve' | 'cancel' | 'retry' | 'runOnce'>): Caller {
  const { store } = person;
  return {
    ...person,
    approve: (run, planId) => approvePlan(person, run, planId),
    cancel: (run) => requestCancel(store, run),
    retry: (stack, requestKey) => requestRetry(store, stack, requestKey),
    runOnce: (stack, options, requestKey) =>
      createOneOff(store, stack.namespace, { ...options, stack: stack.name }, requestKey),
  };
}
