import type { OutgoingHttpHeaders } from 'node:http';
import { ApiClient, type ApiRequest } from '../api/client';

/** A user and their groups, by the names that RBAC knows. */
export interface Subject {
  user: string;
  groups: string[];
}

/**
 * A client that acts as `subject`, with the credentials of another client. Authorization, admission and the audit log
 * all see the subject. If the other client is limited to some namespaces, this one reads and writes objects only there.
 */
export class ImpersonatingClient extends ApiClient {
  constructor({ access, namespaces }: ApiClient, { user, groups }: Subject) {
    // Node sends an array as one header for each entry. The API server would take a joined list for one group's name.
    const impersonation = { 'Impersonate-User': asHeaderValue(user), 'Impersonate-Group': groups.map(asHeaderValue) };
    super(
      {
        ...access,
        identity: user,
        async requestOptions() {
          const options = await access.requestOptions();
          return { ...options, headers: { ...(options.headers as OutgoingHttpHeaders), ...impersonation } };
        },
      },
      namespaces,
    );
  }

  override async json<T>(request: ApiRequest): Promise<T> {
    const namespace = /^\/(?:api|apis\/[^/]+)\/[^/]+\/namespaces\/([^/]+)/.exec(request.path)?.[1];
    if (namespace === undefined || (this.namespaces?.includes(namespace) ?? true)) return super.json(request);
    const message = `This release of Terrapulse does not watch namespace ${namespace}`;
    throw this.refusal(request.operation, { code: 403, reason: 'Forbidden', message });
  }
}

/** The API server reads a header as UTF-8, and Node writes one byte for each character. */
function asHeaderValue(name: string): string {
  return Buffer.from(name).toString('latin1');
}
