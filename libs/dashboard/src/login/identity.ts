import { clip } from '@terrapulse/text';
import { z } from 'zod';
import { ProblemError } from '../problem';
import type { LoginSettings } from './settings';

/** A person who has signed in, by the names that RBAC knows. The names have their prefixes. */
export interface Identity {
  user: string;
  groups: string[];
}

export type Claims = Record<string, unknown>;

/** Every group is a header in every request that is made for the person. */
const MAX_GROUPS = 1000;
const MAX_NAME_LENGTH = 256;

const groupList = z.union([z.string().transform((group) => [group]), z.array(z.string())]).nullish();
/** Microsoft Entra ID lists a claim here, in place of sending it, when a person has too many groups for a token. */
const claimsHeldElsewhere = z.record(z.string(), z.unknown()).catch({});

/** Returns the person whom the provider's claims describe. Throws a `forbidden` ProblemError if they may not sign in. */
export function identityOf(claims: Claims, { oidc, impersonate }: LoginSettings): Identity {
  const user = prefixed('user name', oidc.usernamePrefix, usernameIn(claims, oidc.usernameClaim));
  const { users: listedUsers, groups: listedGroups } = impersonate;
  if (listedUsers.length > 0 && !listedUsers.includes(user))
    throw refusal(`${user} is not among the chart's dashboard.impersonate.users.`);
  // The API server refuses a whole request if one of its groups may not be impersonated. Leaving a group out is safe,
  // because RBAC has no rules that deny.
  const isRestricted = listedUsers.length + listedGroups.length > 0;
  const groups = [...new Set(groupsIn(claims, oidc.groupsClaim))]
    .map((group) => prefixed('group', oidc.groupsPrefix, group))
    .filter((group) => !isRestricted || listedGroups.includes(group));
  if (groups.length > MAX_GROUPS)
    throw refusal(
      `${user} is in ${groups.length} groups, and the limit is ${MAX_GROUPS}. List the groups that matter in the chart's dashboard.impersonate.groups.`,
    );
  return { user, groups: groups.sort() };
}

function usernameIn(claims: Claims, claim: string): string {
  const name = claims[claim];
  if (typeof name !== 'string')
    throw refusal(
      `The provider sent no text in the claim "${claim}". Check the chart's dashboard.oidc.usernameClaim and dashboard.oidc.scopes.`,
    );
  if (claim === 'email' && claims['email_verified'] !== true)
    throw refusal(`The provider does not say that the address ${quoted(name)} is verified.`);
  return name;
}

function groupsIn(claims: Claims, claim: string): string[] {
  if (claim === '') return [];
  const { success, data } = groupList.safeParse(claims[claim]);
  if (!success) throw refusal(`The claim "${claim}" is neither a group's name nor a list of names.`);
  if (!data && Object.hasOwn(claimsHeldElsewhere.parse(claims['_claim_names']), claim))
    throw refusal(`The provider left the claim "${claim}" out of the token. Make it send fewer groups.`);
  return data ?? [];
}

function prefixed(what: string, prefix: string, name: string): string {
  const full = prefix + name;
  // HTTP drops the spaces around a header's value, so " admin" would reach the API server as "admin".
  if (name === '' || name.length > MAX_NAME_LENGTH || full !== full.trim() || /[\p{Cc}\p{Cs}]/u.test(full))
    throw refusal(
      `The ${what} ${quoted(name)} is empty, is longer than ${MAX_NAME_LENGTH} characters, begins or ends with a space, or has a control character.`,
    );
  const reserved = [name, full].find((candidate) => candidate.startsWith('system:'));
  if (reserved) throw refusal(`The ${what} ${quoted(reserved)} begins with "system:", which Kubernetes reserves.`);
  return full;
}

function quoted(name: string): string {
  return JSON.stringify(clip(name, 100));
}

function refusal(message: string): ProblemError {
  return new ProblemError('forbidden', message);
}
