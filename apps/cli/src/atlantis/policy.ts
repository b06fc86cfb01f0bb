import { GROUP, type ForgeKind, type StackSpecInput } from '@terrapulse/api';
import type { Project } from './projects';

export interface PolicyFlags {
  previews?: ForgeKind;
}

/**
 * Atlantis keeps no state, so it is in the module's own backend. If none is found there, a setting was lost on the way,
 * and a plan would create everything a second time.
 */
export const EXISTING_STATE = { mode: 'Module', requireExistingState: true } as const;

/** Atlantis plans a pull request with the apply's credentials, so the previews that replace those plans do too. */
export function previewsOf({ previews: forge }: PolicyFlags): StackSpecInput['previews'] {
  return forge && { forge, secretRef: { name: 'forge' }, useApplyIdentity: true };
}

/** Atlantis applies only when a person says so, so no mode here applies a plan that nobody has seen. */
export function approvalOf(
  { config, notes }: Project,
  { applies, previews }: PolicyFlags & { applies: boolean },
): StackSpecInput['approval'] {
  const required = config.apply_requirements ?? [];
  const isReviewed = required.includes('approved');
  const plansItself = config.autoplan?.enabled !== false;
  if (!applies) notes.push('The approval mode is PlanOnly, because the workflow has no apply that can be carried over');
  else if (isReviewed && !(previews && plansItself))
    notes.push(
      'apply_requirements: approved became the approval mode Manual, in which anyone who may approve the Stack can apply. The mode Reviewed needs --previews and autoplan',
    );
  const others = required.filter((requirement) => requirement !== 'approved');
  if (others.length > 0)
    notes.push(`apply_requirements: ${others.join(', ')} is left to branch protection, since applies follow the merge`);
  if (config.plan_requirements?.length)
    notes.push('plan_requirements is not carried over, so nothing holds a plan back');
  if (config.import_requirements?.length) notes.push('import_requirements is not carried over');
  if (!plansItself) notes.push('autoplan.enabled: false is not carried over, so each change is planned');
  if (config.policy_check || config.custom_policy_check)
    notes.push('Policy checks are not carried over. Put the conftest files in a Policy');
  const mode = isReviewed && previews && plansItself ? 'Reviewed' : 'Manual';
  return { mode: applies ? mode : 'PlanOnly', holdAdopted: true };
}

/** Lets commands such as `wait -l` select everything that came from Atlantis. */
export const MIGRATED_LABELS = { [`${GROUP}/migrated-from`]: 'atlantis' };
