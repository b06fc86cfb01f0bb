import { formatDuration, nameSome, timestamp, type ResourceItem, type RunStatus } from '@terrapulse/api';
import type { JobReport } from '@terrapulse/runners';
import { enterStage } from './timeline';

/** A resource that has taken this long is named with its time, which is brought up to date as often. */
const SLOW_MS = 10_000;
/** Twenty for each of a Run's two jobs. They add up over reports, and each report could bring new ones. */
const MAX_WARNINGS = 40;

/** Copies into a status what the agent has said of the current job. */
export function withReport(status: RunStatus, report: JobReport | undefined): RunStatus {
  if (!report || !status.job) return status;
  const assignedAt = Date.parse(status.job.assignedAt);
  // Every job begins with init, which was entered when it was assigned.
  const known = status.timeline.length - status.timeline.findLastIndex(({ stage }) => stage === 'init');
  const timeline = report.stages
    .slice(known)
    .reduce(
      (entries, { stage, startedAfterMs }) => enterStage(entries, stage, assignedAt + startedAfterMs),
      status.timeline,
    );
  const items = report.resources?.items.map(({ startedAfterMs, durationMs, ...item }): ResourceItem => {
    if (item.state === 'Pending') return item;
    const startedAt = assignedAt + startedAfterMs;
    const finishedAt = item.state === 'Running' ? undefined : timestamp(startedAt + durationMs);
    return { ...item, startedAt: timestamp(startedAt), finishedAt };
  });
  const warnings = [...new Set([...(status.warnings ?? []), ...report.warnings])].slice(0, MAX_WARNINGS);
  return {
    ...status,
    stage: timeline.at(-1)?.stage ?? status.stage,
    timeline,
    engine: report.engine ?? status.engine,
    backend: report.backend ?? status.backend,
    state: report.state ? { ...report.state, ...(!status.destroy && { remaining: undefined }) } : status.state,
    moduleVersion: report.moduleVersion ?? status.moduleVersion,
    job: { ...status.job, lockClaim: report.lockClaim ?? status.job.lockClaim },
    resources: report.resources && items ? { ...report.resources, items } : status.resources,
    warnings: warnings.length > 0 ? warnings : undefined,
  };
}

function runningResources(status: RunStatus): ResourceItem[] {
  return status.resources?.items.filter(({ state }) => state === 'Running') ?? [];
}

/** One line on what the engine is doing. */
export function describeWork(status: RunStatus, now: number): string {
  const { stage, resources } = status;
  if (stage === 'init') return 'Initialising.';
  if (stage === 'outputs') return 'Making the health checks.';
  const summary =
    stage === 'plan' || !resources ? 'Planning.' : `Applying: ${resources.applied} of ${resources.total} done.`;
  const running = runningResources(status).map(({ address, action, startedAt = '' }) => {
    const elapsed = Math.floor((now - Date.parse(startedAt)) / SLOW_MS) * SLOW_MS;
    return `${address} (${action}${elapsed > 0 ? `, ${formatDuration(elapsed)} so far` : ''})`;
  });
  return running.length === 0 ? summary : `${summary} Waiting on ${nameSome(running, running.length, 3)}.`;
}

/** When `describeWork` will next say something new, with no new report. */
export function nextSlowTick(status: RunStatus, now: number): number {
  const ticks = runningResources(status)
    .slice(0, 3)
    .map(({ startedAt = '' }) => {
      return now + SLOW_MS - (Math.max(0, now - Date.parse(startedAt)) % SLOW_MS);
    });
  return Math.min(...ticks);
}
