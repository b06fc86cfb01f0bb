import type { V1SelfSubjectReview, V1TokenReview } from '@kubernetes/client-node';
import type { Identification } from '@terrapulse/platform';
import type { ApiClient } from './api-client';
import { TOKEN_AUDIENCE } from './pod-types';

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
  // An authenticator that knows nothing of audiences accepts any token that is good for the API server.
  if (!status.audiences?.includes(TOKEN_AUDIENCE)) return { rejected: `the token is not for ${TOKEN_AUDIENCE}` };
  const namespace = /^system:serviceaccount:([^:]+):/.exec(status.user?.username ?? '')?.[1];
  const name = status.user?.extra?.['authentication.kubernetes.io/pod-name']?.[0];
  const uid = status.user?.extra?.['authentication.kubernetes.io/pod-uid']?.[0];
  return namespace && name && uid ? { runner: { namespace, name, uid } } : { rejected: 'the token is bound to no pod' };
}

/** The name by which the API server knows the caller. */
export async function whoAmI(client: ApiClient): Promise<string> {
  const { status } = await client.json<V1SelfSubjectReview>({
    method: 'POST',
    path: `/apis/${AUTHENTICATION}/selfsubjectreviews`,
    operation: 'ask who you are',
    body: { apiVersion: AUTHENTICATION, kind: 'SelfSubjectReview' },
  });
  return status?.userInfo?.username ?? client.access.identity;
}
