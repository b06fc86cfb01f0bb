import type { PolicyFinding, PolicyVerdict } from '@terrapulse/api';

export function findingLine({ policy, effect, message }: PolicyFinding): string {
  return `${effect}: ${message} (${policy})`;
}

/** Returns a line for each finding. If there is none, one line names the Policies that the plan passed. */
export function verdictLines(verdict: PolicyVerdict | undefined): string[] {
  if (!verdict) return [];
  if (verdict.findings.length === 0) return [`Passed ${verdict.policies.join(', ')}.`];
  return [...verdict.findings.map(findingLine), ...(verdict.omitted ? [`And ${verdict.omitted} more.`] : [])];
}
