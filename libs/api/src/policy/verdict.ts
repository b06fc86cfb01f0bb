import { z } from 'zod';

const finding = z.object({
  policy: z.string().describe('The Policy, as `NAMESPACE/NAME`.'),
  effect: z
    .enum(['Deny', 'Hold', 'Warn'])
    .describe("`Deny` fails the Run, `Hold` makes the plan wait for a person's approval, and `Warn` only informs."),
  message: z.string().describe("The rule's message, with secrets masked."),
});
export type PolicyFinding = z.infer<typeof finding>;

export const policyVerdict = z.object({
  policies: z.array(z.string()).describe('The Policies that judged the plan, each as `NAMESPACE/NAME`.'),
  rulesHash: z.string().describe('A hash of those Policies. When it changes, a waiting plan is judged again.'),
  findings: z.array(finding).describe('What the rules found, most severe first. At most 50 are listed.'),
  omitted: z.int().optional().describe('How many more findings there are.'),
});
export type PolicyVerdict = z.infer<typeof policyVerdict>;

/** Returns the first findings as sentences that name their Policies, and counts the rest. */
export function describeFindings(findings: PolicyFinding[], maxListed = 3): string {
  const sentences = findings
    .slice(0, maxListed)
    .map(({ policy, message }) => `Policy ${policy}: ${message}${/[.!?…]$/.test(message) ? '' : '.'}`);
  const rest = findings.length - sentences.length;
  return [...sentences, ...(rest > 0 ? [`The Run's status.policy lists ${rest} more.`] : [])].join(' ');
}
