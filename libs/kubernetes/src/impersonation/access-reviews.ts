import { createHash } from 'node:crypto';
import type { Resource, ResourceType } from '@terrapulse/api';
import { Cache, ExpiringCache } from '@terrapulse/controller';
import { isCallerAllowed, type AccessToKind } from '../api/auth';
import type { ApiClient } from '../api/client';
import { KubernetesStore } from '../store/kubernetes-store';
import type { Subject } from './impersonating-client';

interface RoleBinding extends Resource {
  subjects?: { kind: string; name: string }[];
}

const ROLE_BINDINGS: ResourceType<RoleBinding> = {
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'RoleBinding',
  plural: 'rolebindings',
};

/** How long an answer is reused. docs/shared-dashboard.md states this time. */
const ANSWER_MAX_AGE_MS = 15_000;

/**
 * Tells what many people may do, with few requests to the API server.
 *
 * Every "yes" comes from an access review. A cluster can have thousands of namespaces, and a person usually has a role
 * in a few. In a namespace where no RoleBinding names the person, RBAC gives them just what they have cluster-wide. So
 * all such namespaces share one cluster-wide review. If the watch of RoleBindings lags, a person may briefly be refused
 * something that they may do, but is never allowed more.
 */
export class AccessReviews {
  private readonly answers = new ExpiringCache<boolean>(ANSWER_MAX_AGE_MS);
  private readonly bindings: Cache<RoleBinding>;
  private readonly namespaces: string[] | undefined;
  private hasBindings = false;

  constructor(client: ApiClient, onError: (error: unknown) => void) {
    const store = new KubernetesStore(client);
    this.namespaces = client.namespaces;
    this.bindings = new Cache({ store, type: ROLE_BINDINGS, groupBy: ({ metadata }) => metadata.namespace, onError });
  }

  /** Watches RoleBindings until `signal` aborts. Until this resolves, each namespace gets a review of its own. */
  async start(signal: AbortSignal): Promise<void> {
    await this.bindings.start(signal);
    this.hasBindings = true;
  }

  /**
   * Returns a function that says whether `subject` has a permission, and rejects if that cannot be found out. `client`
   * must act as the subject. All functions for the same user and groups share their answers.
   */
  for(subject: Subject, client: ApiClient): (access: AccessToKind) => Promise<boolean> {
    const person = createHash('sha256')
      .update(JSON.stringify([subject.user, subject.groups]))
      .digest('base64');
    // The API server adds this group to everyone who is impersonated.
    const groups = new Set([...subject.groups, 'system:authenticated']);
    const namesSubject = ({ subjects = [] }: RoleBinding): boolean =>
      subjects.some(({ kind, name }) =>
        kind === 'User' ? name === subject.user : kind === 'Group' && groups.has(name),
      );
    const mayHaveRoleIn = (namespace: string): boolean =>
      !this.knowsBindingsIn(namespace) || this.bindings.group(namespace).some(namesSubject);
    return ({ verb, type, name, namespace: asked }) => {
      const namespace = asked !== undefined && mayHaveRoleIn(asked) ? asked : undefined;
      const key = JSON.stringify([person, verb, type.apiVersion, type.plural, namespace, name]);
      return this.answers.get(key, () => isCallerAllowed(client, { verb, type, namespace, name }));
    };
  }

  private knowsBindingsIn(namespace: string): boolean {
    return this.hasBindings && (this.namespaces?.includes(namespace) ?? true);
  }
}
