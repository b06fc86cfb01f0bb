import { hasBegunApply, REQUIRE_APPROVAL_LABEL, type Run } from '@terrapulse/api';
import { NAMESPACES } from '@terrapulse/platform';
import { Applies, type ApplyReadiness } from '@terrapulse/state';
import type { ApprovalRules } from '../machine/state';
import { readReview, type ReviewSources } from '../review/read-review';
import { readWave, type WaveSources } from '../review/waves';

export type ApprovalSources = ReviewSources & WaveSources;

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
export const NO_RULES: ApprovalRules = { requiresApproval: false };

/** `fingerprint` is the exact fingerprint of the Run's plan, if the plan has one. */
export async function readApprovalRules(
  run: Run,
  fingerprint: string | undefined,
  sources: ApprovalSources,
): Promise<ApprovalRules> {
  const [namespace, review, wave] = await Promise.all([
    sources.store.get(NAMESPACES, { namespace: '', name: run.metadata.namespace }),
    readReview(run, fingerprint, sources),
    readWave(run, sources),
  ]);
  // Any value other than "false" turns the rule on, so that a typo in the label fails safe.
  return {
    requiresApproval: (namespace?.metadata.labels?.[REQUIRE_APPROVAL_LABEL] ?? 'false') !== 'false',
    review,
    wave,
  };
}
