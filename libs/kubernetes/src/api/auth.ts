import type { V1SelfSubjectReview, V1SubjectAccessReview, V1TokenReview } from '@kubernetes/client-node';
import type { Ref, ResourceType } from '@terrapulse/api';
import type { Identification } from '@terrapulse/platform';
import { TOKEN_AUDIENCE } from '../constants';
import type { ApiClient } from './client';

const AUTHENTICATION = 'authentication.k8s.io/v1';

/** Asks the API server which pod a token is bound to. */
export async function reviewToken(client: ApiClient, token: string): Promise<Identification> {
  const { status } = await client.json<V1TokenReview>({
    method: 'POST',
    path: `/apis/${AUTHENTICATION}/tokenreviews`,
    operation: "review a runner's token",
    body: { apiVersion: AUTHENTICATION, kind: 'TokenReview', spec: { token, audiences: [TOKEN_AUDIENCE] } },
  });
  if (!status?.authenticated) return { rejected: status?.error ?? 'the API server does not know the token' };
  // An authenticator that is not audience-aware accepts any token that is valid for the API server, so the audience
  // must be checked here. See `status.audiences` in the TokenReview API reference.
  if (!status.audiences?.includes(TOKEN_AUDIENCE)) return { rejected: `the token is not for ${TOKEN_AUDIENCE}` };
  const namespace = /^system:serviceaccount:([^:]+):/.exec(status.user?.username ?? '')?.[1];
  const name = status.user?.extra?.['authentication.kubernetes.io/pod-name']?.[0];
  const uid = status.user?.extra?.['authentication.kubernetes.io/pod-uid']?.[0];
  return namespace && name && uid ? { runner: { namespace, name, uid } } : { rejected: 'the token is bound to no pod' };
}

/** Returns the user name by which the API server knows the caller. */
export async function whoAmI(client: ApiClient): Promise<string> {
  const { status } = await client.json<V1SelfSubjectReview>({
    method: 'POST',
    path: `/apis/${AUTHENTICATION}/selfsubjectreviews`,
    operation: 'ask who you are',
    body: { apiVersion: AUTHENTICATION, kind: 'SelfSubjectReview' },
  });
  return status?.userInfo?.username ?? client.access.identity;
}

export interface ResourceAccess {
  namespace?: string;
  group: string;
  /** A resource or subresource, such as "pods" or "runs/status". */
  resource: string;
  verb: string;
  name?: string;
}

export async function isServiceAccountAllowed(
  client: ApiClient,
  account: Ref,
  access: ResourceAccess,
): Promise<boolean> {
  const [resource, subresource] = access.resource.split('/');
  const spec = {
    user: `system:serviceaccount:${account.namespace}:${account.name}`,
    groups: ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${account.namespace}`],
    resourceAttributes: { ...access, resource, subresource },
  };
  const { status } = await client.json<V1SubjectAccessReview>({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/subjectaccessreviews',
    operation: "review the control plane's permissions",
    body: { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview', spec },
  });
  return status?.allowed === true;
}

export interface AccessToKind {
  verb: string;
  type: ResourceType;
  /** Unset means in every namespace. */
  namespace?: string;
  name?: string;
}

/** Whether the caller is allowed the given access. */
export async function isCallerAllowed(client: ApiClient, { type, ...access }: AccessToKind): Promise<boolean> {
  const resourceAttributes = { ...access, group: type.apiVersion.replace(/\/?[^/]*$/, ''), resource: type.plural };
  const { status } = await client.json<V1SubjectAccessReview>({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
    operation: 'review your permissions',
    body: { apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', spec: { resourceAttributes } },
  });
  return status?.allowed === true;
}
