// Schemas for the fields that all forges have in common.
import { z } from 'zod';
import type { ForgeCheck } from './forge';

/**
 * The name reported for a user whose account was deleted. It is not a valid name on any forge, so no real user can be
 * mistaken for it.
 */
export const DELETED_USER = '(deleted user)';

/** A full SHA-1 or SHA-256 id. Commit ids are passed to git, so nothing else is accepted. */
export const commitId = z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/);
export const id = z.number().int().positive();
export const webUrl = z.url({ protocol: /^https?$/ });
/** A time, converted to UTC so that two times can be compared as text. */
export const time = z.iso.datetime({ offset: true }).transform((text) => new Date(text).toISOString());
export const optionalText = z
  .string()
  .nullish()
  .transform((text) => text ?? '');

/** A user on GitHub or Gitea, as a name. For a deleted user, GitHub gives null or `{}`, and Gitea a negative id. */
export const userLogin = z
  .object({ id: z.number().optional(), login: z.string().min(1).optional() })
  .nullish()
  .transform((user) => (user?.login === undefined || user.id === -1 ? DELETED_USER : user.login));

/** Returns the last item for each key, such as the newest review of each user. */
export function lastOfEach<T>(items: T[], keyOf: (item: T) => string | number): T[] {
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}

export function distinctUsers(users: string[]): string[] {
  return [...new Set(users)].filter((user) => user !== DELETED_USER);
}

/** Builds a check from a commit status. Any state that is neither a success nor unfinished counts as a failure. */
export function checkOf(name: string, state: string, description: string, url: string): ForgeCheck {
  const isPending = ['pending', 'running', 'created'].includes(state);
  return {
    name,
    state: isPending ? 'pending' : state === 'success' ? state : 'failure',
    description,
    ...(url && { url }),
  };
}
