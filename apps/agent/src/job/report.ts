import { codeOf, failure, FailureError, messageOf, type Failure, type Stage } from '@terrapulse/api/reasons';
import type { Progress, ResourceState as State } from '@terrapulse/engine';
import { ResourceState, type ResourceProgress } from '@terrapulse/protocol';
import { isDiskFull, sawOomKill } from '../resources';

const WIRE_STATES: Record<State, ResourceState> = {
  pending: ResourceState.PENDING,
  running: ResourceState.RUNNING,
  applied: ResourceState.APPLIED,
  failed: ResourceState.FAILED,
  tainted: ResourceState.TAINTED,
};
const SAMPLE = 30;

/** Whole counts, and a sample of each state. While planning, only what is being refreshed or read is of interest. */
export function resourceProgress(
  progress: Progress,
  applying: boolean,
  mask: (address: string) => string,
): ResourceProgress {
  const running = progress.resources('running').slice(0, SAMPLE);
  const applied = applying ? progress.resources('applied') : [];
  const failed = applying ? progress.resources('failed', 'tainted') : [];
  const pending = applying ? progress.resources('pending') : [];
  const items = [...applied.slice(-2 * SAMPLE), ...failed.slice(0, SAMPLE), ...running, ...pending.slice(0, SAMPLE)];
  return {
    total: applying ? progress.resources().length : running.length,
    applied: applied.length,
    failed: failed.length,
    items: items.map((item) => ({ ...item, address: mask(item.address), state: WIRE_STATES[item.state] })),
  };
}

/** Says why a job failed. An engine that runs out of disk or memory often cannot say so itself. */
export function failureOf(error: unknown, stage: Stage, workDir: string): Failure {
  const found =
    error instanceof FailureError
      ? error.failure
      : failure('AgentCrashed', {
          stage,
          message: `The agent failed during ${stage}: ${messageOf(error)}`,
          hint: 'Remove the cause that the message names.',
        });
  if (found.reason === 'StateConflict') return found;
  const evidence = [found.message, ...found.evidence];
  if (codeOf(error) === 'ENOSPC' || /no space left on device/i.test(found.message) || isDiskFull(workDir)) {
    return failure('DiskFull', { stage, message: `The runner ran out of disk space during ${stage}.`, evidence });
  }
  if (/SIGKILL|signal: killed|exit status 137|Plugin did not respond/.test(found.message) && sawOomKill()) {
    return failure('OutOfMemory', {
      stage,
      message: `The runner ran out of memory during ${stage}, so the engine or something that it ran was killed.`,
      evidence,
    });
  }
  return found;
}
