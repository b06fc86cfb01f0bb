import { hasBegunApply, REQUIRE_APPROVAL_LABEL, type Run } from '@terrapulse/api';
import { NAMESPACES } from '@terrapulse/platform';
import type { PolicyGate } from '@terrapulse/policies';
import { Applies, type ApplyReadiness } from '@terrapulse/state';
import type { ApprovalRules } from '../machine/state';
import { readReview, type ReviewSources } from '../review/read-review';
import { readWave, type WaveSources } from '../review/waves';

export interface ApprovalSources extends ReviewSources, WaveSources {
  policies: Pick<PolicyGate, 'rule'>;
}

export interface ApprovalObservation extends ApprovalRules {
  readiness: ApplyReadiness | undefined;
}

/**
 * Reads the approval rules, and whether the apply may start. It reads nothing unless the Run has a saved plan whose
 * apply has not begun.
 */
export async function observeApproval(run: Run, sources: ApprovalSources): Promise<ApprovalObservation> {
  const { states } = sources;
  const { status } = run;
  const isApproved = status?.phase === 'Applying' && !hasBegunApply(status);
  const [readiness, rules] = await Promise.all([
    isApproved && status.runner?.connectedAt ? new Applies(states).checkReadiness(run) : undefined,
    isApproved || status?.phase === 'AwaitingApproval'
      ? readApprovalRules(run, status.plan?.fingerprint, sources)
      : NO_RULES,
  ]);
  return { ...rules, readiness };
}

/** The value to use when there is no plan to approve, and so no need to read the rules. */
export const NO_RULES: ApprovalRules = {
  requiresApproval: false,
  policies: { judgement: { state: 'judged', verdict: undefined } },
};

/** `fingerprint` is the exact fingerprint of the Run's plan, if the plan has one. */
export async function readApprovalRules(
  run: Run,
  fingerprint: string | undefined,
  sources: ApprovalSources,
): Promise<ApprovalRules> {
  // A plan that is only for reading needs no approval, but its reader wants to know what the Policies say.
  if (run.status?.options?.planOnly) return { ...NO_RULES, policies: await sources.policies.rule(run) };
  const [namespace, review, wave, policies] = await Promise.all([
    sources.store.get(NAMESPACES, { namespace: '', name: run.metadata.namespace }),
    readReview(run, fingerprint, sources),
    readWave(run, sources),
    sources.policies.rule(run),
  ]);
  // Any value other than "false" turns the rule on, so that a typo in the label fails safe.
  return {
    requiresApproval: (namespace?.metadata.labels?.[REQUIRE_APPROVAL_LABEL] ?? 'false') !== 'false',
    review,
    wave,
    policies,
  };
}
