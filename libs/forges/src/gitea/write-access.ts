import { z } from 'zod';
import { id, userLogin } from '../fields';
import { ignoreStatus } from '../http/errors';
import type { OctokitApi } from '../http/octokit-api';
import { REPO } from '../octokit-forge';

const ADMIN = ['admin', 'owner'];
const WRITE = ['write', ...ADMIN];

const team = z
  .object({ id, permission: z.string(), units_map: z.record(z.string(), z.string()).nullish() })
  .transform(({ id, permission, units_map: units }) => {
    const isAdmin = ADMIN.includes(permission);
    return { id, isAdmin, canWrite: isAdmin || WRITE.includes(units?.['repo.code'] ?? '') };
  });

/**
 * Returns whether a user can push to the repository, or undefined if Gitea does not let the token find out.
 *
 * No single request tells. `collaborators/USER/permission` is only for the repository's administrators, and says `none`
 * for a user who can write through an ordinary team. `assignees` lists everyone who can write, but also the members of
 * teams that can only read. A team's members are shown only to those members and to the organization's owners.
 */
export async function hasWriteAccess(api: OctokitApi, user: string): Promise<boolean | undefined> {
  const isUser = (name: string): boolean => name.toLowerCase() === user.toLowerCase();
  if (!(await api.call(z.array(userLogin), `GET ${REPO}/assignees`)).some(isUser)) return false;
  // Gitea answers 405 for a repository that belongs to a user, which has no teams.
  const teams = (await api.call(z.array(team), `GET ${REPO}/teams`).catch(ignoreStatus(405))) ?? [];
  const readers = teams.filter(({ canWrite }) => !canWrite);
  if (readers.length === 0) return true;

  const own = await api
    .call(z.object({ permission: z.string() }), `GET ${REPO}/collaborators/{user}/permission`, { user })
    .catch(ignoreStatus(403));
  if (own && WRITE.includes(own.permission)) return true;
  // `own` covers the teams of administrators.
  const writers = teams.filter(({ canWrite, isAdmin }) => canWrite && !(own && isAdmin));
  const isWriter = await isInAny(api, writers, user);
  if (isWriter || (await isInAny(api, readers, user)) === false) return true;
  return own && isWriter;
}

/** Returns undefined if the user is in none of the teams that the token can see, but there are others. */
async function isInAny(api: OctokitApi, teams: { id: number }[], user: string): Promise<boolean | undefined> {
  let seesAll = true;
  for (const { id } of teams) {
    // For one member, a 404 could mean either that the user is not in the team or that the team is hidden.
    const isVisible = await api.call(z.object({}), 'GET /teams/{id}', { id }).catch(ignoreStatus(403, 404));
    if (!isVisible) seesAll = false;
    else if (await api.call(userLogin, 'GET /teams/{id}/members/{user}', { id, user }).catch(ignoreStatus(404)))
      return true;
  }
  return seesAll ? false : undefined;
}
