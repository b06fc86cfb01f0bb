import { DURATION_PATTERN, durationMs } from '@terrapulse/text';
import { z } from 'zod';

const MAX_SESSION_MS = 168 * 3_600_000;

/** Plain HTTP would expose the session cookie, so it is allowed only for an address that never leaves the machine. */
const ORIGIN = /^(https:\/\/[^/?#@\s]+|http:\/\/(localhost|127\.0\.0\.1)(:\d+)?)\/?$/;

/** The schema of the chart's values for the login. */
export const loginSettings = z.strictObject({
  url: z
    .url()
    .regex(ORIGIN, 'must be an https URL without a path')
    .transform((url) => new URL(url).origin),
  oidc: z.strictObject({
    issuer: z.url().startsWith('https://', 'must be an https URL'),
    clientId: z.string().min(1),
    scopes: z.array(z.string()).default(['openid', 'email', 'profile']),
    usernameClaim: z.string().min(1).default('email'),
    usernamePrefix: z.string().default('oidc:'),
    groupsClaim: z.string().default('groups'),
    groupsPrefix: z.string().default('oidc:'),
  }),
  impersonate: z
    .strictObject({ users: z.array(z.string()).default([]), groups: z.array(z.string()).default([]) })
    .prefault({}),
  sessionDuration: z
    .string()
    .refine(
      (text) => DURATION_PATTERN.test(text) && durationMs(text) >= 1000 && durationMs(text) <= MAX_SESSION_MS,
      'must be a duration from 1s to 168h',
    )
    .default('8h'),
});

export type LoginSettings = z.infer<typeof loginSettings>;
