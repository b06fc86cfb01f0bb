import { runnerForPlan, type RunnerChoice, type RunStatus, type StackSpec } from '@terrapulse/api';

/** Returns the runner that a Run needs now. With `spec.planAs`, its plan and its apply need different runners. */
export function runnerFor(
  { trigger, phase, planAs }: Partial<Pick<RunStatus, 'trigger' | 'phase' | 'planAs'>>,
  spec: StackSpec,
): RunnerChoice {
  if (trigger === 'Preview') return { ...runnerForPlan(spec), isUntrusted: true };
  return planAs === 'Reader' && phase !== 'Applying' ? runnerForPlan(spec) : (spec.runner ?? {});
}
