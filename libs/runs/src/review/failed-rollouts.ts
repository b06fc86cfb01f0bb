import { keyOf, type Run } from '@terrapulse/api';
import type { Cache } from '@terrapulse/controller';

const MAX_REMEMBERED = 1000;

/** Returns a sentence that says that the Run has failed or was cancelled, or undefined if neither is so. */
export function describeFailedRun({ metadata, status }: Run): string | undefined {
  if (status?.phase === 'Failed') return `Run ${keyOf(metadata)} failed with ${status.failure?.reason ?? 'no reason'}.`;
  return status?.phase === 'Cancelled' ? `Run ${keyOf(metadata)} was cancelled.` : undefined;
}

/**
 * Remembers the first Run of each rollout that failed or was cancelled, so that the rest of its own wave does not start.
 * An ended Run leaves the cache, and reading a whole wave from the store before each apply would be slow. A new leader
 * knows only of the failures that it has seen. Later waves stop all the same, because they name the Runs before them.
 */
export class FailedRollouts {
  private readonly firstFailures = new Map<string, { namespace: string; cause: string }>();

  constructor(runs: Pick<Cache<Run>, 'onChange'>) {
    runs.onChange(({ object: run }) => {
      const rollout = run.spec.approval?.wave?.rollout;
      const cause = describeFailedRun(run);
      if (rollout === undefined || cause === undefined || this.firstFailures.has(rollout)) return;
      this.firstFailures.set(rollout, { namespace: run.metadata.namespace, cause });
      const [oldest = ''] = this.firstFailures.keys();
      if (this.firstFailures.size > MAX_REMEMBERED) this.firstFailures.delete(oldest);
    });
  }

  /** Returns why a rollout has stopped, if it has. Readers in `namespace` are not told of another namespace's Run. */
  causeOf(rollout: string, namespace: string): string | undefined {
    const first = this.firstFailures.get(rollout);
    return first && (first.namespace === namespace ? first.cause : 'A Run in another namespace was not applied.');
  }
}
