import { z } from 'zod';
import { duration, localReference } from '../../schema/fields';

export const forgeKind = z.enum(['GitHub', 'GitLab', 'Gitea']);
export type ForgeKind = z.infer<typeof forgeKind>;

export const previews = z.strictObject({
  forge: forgeKind.describe('The kind of server that hosts the repository. For Forgejo, use `Gitea`.'),
  apiUrl: z
    .string()
    .max(2048)
    .regex(/^(https?:\/\/[^\s@?#]+)?$/, 'must be an http or https URL, without a login or a query')
    .optional()
    .describe(
      "The root of the forge's API, such as `https://git.example.com/api/v4`. By default it is worked out from the source's URL.",
    ),
  secretRef: localReference.describe(
    "A Secret with the key `token`, or with a GitHub App's keys as in `source.git.secretRef`. No runner is given this Secret.",
  ),
  interval: duration
    .default('1m')
    .describe('How often to look for new and changed pull requests. With a webhook, they are found at once.'),
  checkName: z
    .string()
    .max(64)
    .regex(/^[A-Za-z0-9][-A-Za-z0-9_./]*$/, 'must be letters, digits, "-", "_", "." and "/"')
    .default('terrapulse')
    .describe(
      'The name of the check on each pull request. If several installations of Terrapulse follow one repository, give each its own name.',
    ),
  useApplyIdentity: z
    .boolean()
    .optional()
    .describe(
      "If true, previews may run without `spec.planAs`. Anyone who can push a branch can then use the apply's credentials.",
    ),
});
export type PreviewsSpec = z.output<typeof previews>;

interface Fields {
  source: { git?: object; flux?: { kind: string } };
  previews?: { useApplyIdentity?: boolean };
  planAs?: object;
  approval: { mode: string };
}

/** The rules that tie `previews` to other fields of a Stack's spec. Each is stated both in code and in CEL. */
export const PREVIEW_RULES: { path: string[]; message: string; holds: (spec: Fields) => boolean; rule: string }[] = [
  {
    path: ['previews'],
    message:
      'previews run the code of anyone who can push a branch, so give them read-only credentials in planAs, or set previews.useApplyIdentity',
    holds: (spec) => !spec.previews || spec.planAs !== undefined || spec.previews.useApplyIdentity === true,
    rule: '!has(self.previews) || has(self.planAs) || self.previews.?useApplyIdentity.orValue(false)',
  },
  {
    path: ['previews'],
    message: 'previews need source.git, or a source.flux of kind GitRepository',
    holds: (spec) => !spec.previews || spec.source.git !== undefined || spec.source.flux?.kind === 'GitRepository',
    rule: "!has(self.previews) || has(self.source.git) || (has(self.source.flux) && self.source.flux.kind == 'GitRepository')",
  },
  {
    path: ['approval', 'mode'],
    message: 'the approval mode Reviewed needs previews and source.git',
    holds: (spec) =>
      spec.approval.mode !== 'Reviewed' || (spec.previews !== undefined && spec.source.git !== undefined),
    rule: "self.?approval.?mode.orValue('') != 'Reviewed' || (has(self.previews) && has(self.source.git))",
  },
];
