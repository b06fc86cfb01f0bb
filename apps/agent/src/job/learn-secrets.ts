import { outputsInState, sensitiveIn } from '@terrapulse/engine';
import type { Task } from './task';

/** An engine forgets that a value is sensitive once a provider has copied it, and then shows it in a later plan. */
export function learnSecretsOfState({ engine }: Task, state: Buffer | undefined): Promise<void> {
  engine.noteSecrets(sensitiveIn((state && outputsInState(state)) ?? '{}'));
  return Promise.resolve();
}
