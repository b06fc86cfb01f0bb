import { outputsInState, sensitiveIn } from '@terrapulse/engine';
import type { Task } from './task';

/** An engine forgets that a value is sensitive once a provider has copied it, and then shows it in a later plan. */
export function learnSecretsOfState({ engine }: Task, state: Buffer | undefined): Promise<void> {
  engine.noteSecrets(sensitiveIn((state && outputsInState(state)) ?? '{}'));
  return Promise.resolve();
}

/** `plan` is what `show -json` prints, parsed. */
export function learnSecretsOfPlan({ engine }: Task, plan: object): Promise<void> {
  const { planned_values: values } = plan as { planned_values?: { outputs?: object } };
  engine.noteSecrets(sensitiveIn(JSON.stringify(values?.outputs ?? {})));
  return Promise.resolve();
}

/** The plan as `show` prints it, without its secrets. */
export function maskedPlan(task: Task, text: string): Promise<string> {
  return Promise.resolve(task.mask(text));
}
