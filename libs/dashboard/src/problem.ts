import { ApprovalError } from '@terrapulse/actions';
import type { ResourceType } from '@terrapulse/api';
import { isStoreError } from '@terrapulse/platform';
import { messageOf } from '@terrapulse/text';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { Problem } from './views';

export const STATUS_CODES: Record<Problem['kind'], ContentfulStatusCode> = {
  unauthorized: 401,
  forbidden: 403,
  missing: 404,
  refused: 409,
  failed: 500,
  unavailable: 503,
};

export class ProblemError extends Error {
  readonly kind: Problem['kind'];

  constructor(kind: Problem['kind'], message: string) {
    super(message);
    this.kind = kind;
  }
}

export function problemOf(error: unknown): Problem {
  const message = messageOf(error);
  if (error instanceof ProblemError) return { kind: error.kind, message };
  if (error instanceof ApprovalError) return { kind: 'refused', message };
  if (isStoreError(error, 'Forbidden')) return { kind: 'forbidden', message };
  return { kind: isStoreError(error, 'Unavailable', 'UnknownKind') ? 'unavailable' : 'failed', message };
}

/** Returns a handler for a failed read, which explains the error if the cluster does not know the kind. */
export function explainMissingCrd({ kind }: ResourceType): (error: unknown) => never {
  return (error) => {
    if (!isStoreError(error, 'UnknownKind')) throw error;
    throw new ProblemError('missing', `This cluster has no ${kind} CRD. Upgrade Terrapulse's chart and its CRDs.`);
  };
}
