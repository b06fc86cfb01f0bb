import { isAutomaticApprover, isFinal, stateCommand, type Run, type RunStatus } from '@terrapulse/api';
import { FAILURES, STAGES, type Stage } from '@terrapulse/failures';
import type { Counter, Histogram } from 'prom-client';
import { LONG_BUCKETS, type Instruments } from './instruments';

const OUTCOMES = ['Succeeded', 'Failed', 'Cancelled', 'Superseded'];
const APPROVALS = ['automatic', 'review', 'wave', 'person'] as const;
const RECOVERY_RESULTS = ['complete', 'incomplete', 'failed', 'withdrawn'] as const;
/** From the most severe to the least. */
const VERDICTS = ['Deny', 'Hold', 'Warn', 'Pass'] as const;

/** The metrics that are derived from changes to the statuses of Runs. */
export class RunMetrics {
  private readonly runs: Counter;
  private readonly previews: Counter;
  private readonly approvals: Counter;
  private readonly verdicts: Counter;
  private readonly recoveries: Counter;
  private readonly stateCommands: Counter;
  private readonly heartbeatLosses: Counter;
  private readonly stages: Histogram;
  private readonly downloads: Histogram;

  constructor(instruments: Instruments) {
    this.runs = instruments.counter('runs_total', 'Runs that ended.', ['outcome', 'reason']);
    this.previews = instruments.counter(
      'previews_total',
      'Previews of pull requests that ended. They are not counted as Runs.',
      ['outcome', 'reason'],
    );
    this.approvals = instruments.zeroedCounter(
      'approvals_total',
      "Plans that were released for their apply. `automatic`: by an approval mode or the deletion policy. `review`: by a pull request's review. `wave`: by a person, as part of a group. `person`: by a person, with a command or a commit.",
      { approver: APPROVALS },
    );
    this.verdicts = instruments.zeroedCounter(
      'policy_verdicts_total',
      'Plans and previews that Policies judged, by the most severe finding. A waiting plan is counted again when a changed Policy judges it again.',
      { verdict: VERDICTS },
    );
    this.recoveries = instruments.zeroedCounter(
      'recoveries_total',
      'Runs of `terrapulse recover` that ended. `incomplete`: the state may still lack resources. `withdrawn`: the Run was cancelled or superseded.',
      { result: RECOVERY_RESULTS },
    );
    this.stateCommands = instruments.zeroedCounter(
      'state_commands_total',
      'Runs of `terrapulse state list`, `show`, `mv`, `rm` and `import` that ended.',
      { command: stateCommand.shape.name.options, outcome: OUTCOMES },
    );
    this.stages = instruments.histogram(
      'stage_duration_seconds',
      'Time spent in each stage of a Run. The stage `source` measures each fetch that found a new revision. The stage `inputs` measures how long the inputs of a Run took to store. The stage `handshake` measures each handshake that succeeded, and is also part of `connect`. The stage `outputs` measures health checks, and writes of the outputs Secret. The stage `delete` measures the time from deleting a Stack to the end of its destroy. The stage `notify` measures each attempt to deliver a notification.',
      LONG_BUCKETS,
      ['stage'],
    );
    this.downloads = instruments.histogram(
      'download_duration_seconds',
      'Time that a plan or an apply spent downloading engines and providers, if that was 2 s or more. `mirrored` is true if the runner was set to use the mirror.',
      [5, 15, 60, 300],
      ['mirrored'],
    );
    this.heartbeatLosses = instruments.counter(
      'heartbeat_losses_total',
      'How often an agent sent no heartbeat within the heartbeat timeout.',
    );

    // Start every series at zero, because Prometheus's rate() cannot see the increment that creates a series.
    for (const counter of [this.runs, this.previews]) {
      for (const outcome of OUTCOMES) if (outcome !== 'Failed') counter.inc({ outcome, reason: 'None' }, 0);
      for (const reason of Object.keys(FAILURES))
        counter.inc({ outcome: reason === 'Cancelled' ? reason : 'Failed', reason }, 0);
    }
    for (const stage of STAGES) this.stages.zero({ stage });
    for (const mirrored of ['true', 'false']) this.downloads.zero({ mirrored });
  }

  recordStage(stage: Stage, durationMs: number): void {
    this.stages.observe({ stage }, durationMs / 1000);
  }

  recordChange({ status: before }: Run, run: Run): void {
    const after = run.status;
    if (!after) return;
    const reason = after.failure?.reason;
    if (reason === 'HeartbeatLost' && before?.failure?.reason !== reason) this.heartbeatLosses.inc();
    if (after.approver !== undefined && before?.approver === undefined)
      this.approvals.inc({ approver: approvalOf(run, after.approver) });
    if (after.policy && after.policy.rulesHash !== before?.policy?.rulesHash) {
      const effects: string[] = after.policy.findings.map(({ effect }) => effect);
      this.verdicts.inc({ verdict: VERDICTS.find((verdict) => effects.includes(verdict)) ?? 'Pass' });
    }
    if (isFinal(after.phase) && !isFinal(before?.phase)) this.recordEnd(run, after);
  }

  private recordEnd({ spec }: Run, status: RunStatus): void {
    const { phase: outcome, failure, trigger, timeline, downloads = [] } = status;
    (trigger === 'Preview' ? this.previews : this.runs).inc({ outcome, reason: failure?.reason ?? 'None' });
    if (spec.stateCommand) this.stateCommands.inc({ command: spec.stateCommand.name, outcome });
    if (spec.recover) this.recoveries.inc({ result: recoveryResultOf(status) });
    for (const { stage, startedAt, finishedAt = startedAt } of timeline)
      this.recordStage(stage, Date.parse(finishedAt) - Date.parse(startedAt));
    for (const { mirrored, durationMs } of downloads)
      this.downloads.observe({ mirrored: String(mirrored) }, durationMs / 1000);
  }
}

function approvalOf({ spec, status }: Run, approver: string): (typeof APPROVALS)[number] {
  if (approver === status?.plan?.review?.approver) return 'review';
  if (isAutomaticApprover(approver)) return 'automatic';
  return spec.approval?.wave && approver === spec.approval.approver ? 'wave' : 'person';
}

function recoveryResultOf({ phase, recovery }: RunStatus): (typeof RECOVERY_RESULTS)[number] {
  if (phase === 'Succeeded') return recovery?.complete ? 'complete' : 'incomplete';
  return phase === 'Failed' ? 'failed' : 'withdrawn';
}
