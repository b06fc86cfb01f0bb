import { clip, failure, keyOf, type Failure } from '@terrapulse/api';
import type { RunnerIdentity } from '@terrapulse/platform';
import type { AgentHeartbeat, Report, SessionResponse } from '@terrapulse/protocol';
import { protocolFor, toAssign } from './assignment';
import type { Job, JobReport } from './job';
import { fromReport } from './messages';

export type ServerMessage = NonNullable<SessionResponse['message']>;

/** A stream that has been welcomed. */
export interface Session {
  readonly protocol: number;
  send(message: ServerMessage): void;
  close(why: string): void;
}

export interface Expectation {
  runner: RunnerIdentity;
  handshakeTimeoutMs: number;
  heartbeatTimeoutMs: number;
  onChange: () => void;
}

export interface LinkView {
  connected: boolean;
  /** When the agent last spoke, or else when this control plane began to listen for it. */
  lastHeardAt: number;
  /** The timeout that the agent was told, which a later change to its Stack does not alter. */
  heartbeatTimeoutMs: number;
  /** Its stage and resources, and its memory, at its last heartbeat. */
  activity?: string;
  memoryBytes?: number;
  /** Why its last attempt to connect was turned away. */
  handshakeProblem?: Failure;
  /** Why one of its transfers keeps failing on our side. */
  transferProblem?: Failure;
  jobId?: string;
  report?: JobReport;
}

/** What the gateway knows of one runner. It outlasts the runner's connections, and none of it is stored. */
export class AgentLink {
  readonly expectation: Expectation;
  private session: Session | undefined;
  private current: Job | undefined;
  private deliveryToken = '';
  private cancelled = false;
  private storing: Promise<void> = Promise.resolve();
  private state: Omit<LinkView, 'connected' | 'jobId' | 'heartbeatTimeoutMs'> = { lastHeardAt: Date.now() };
  /** Kept by job, because after our restart it can arrive before its job is known again. */
  private reported: { jobId: string; report: JobReport } | undefined;

  constructor(expectation: Expectation) {
    this.expectation = expectation;
  }

  get job(): Job | undefined {
    return this.current;
  }

  view(): LinkView {
    const jobId = this.current?.id;
    const report = this.reported && this.reported.jobId === jobId ? this.reported.report : undefined;
    const { heartbeatTimeoutMs } = this.expectation;
    return { ...this.state, heartbeatTimeoutMs, connected: this.session !== undefined, jobId, report };
  }

  attach(session: Session): void {
    this.session?.close('a newer session took its place');
    this.session = session;
    this.sendJob();
    this.update({ lastHeardAt: Date.now(), handshakeProblem: undefined });
  }

  detach(session: Session): void {
    if (this.session !== session) return;
    this.session = undefined;
    this.expectation.onChange();
  }

  assign(job: Job, deliveryToken: string): void {
    this.current = job;
    this.deliveryToken = deliveryToken;
    this.cancelled = false;
    this.sendJob();
    this.update({ transferProblem: undefined });
  }

  cancel(): void {
    if (this.cancelled) return;
    this.cancelled = true;
    this.sendJob();
  }

  /** Stores one upload at a time, in order, so that one whose call was cut off cannot land on top of a later one. */
  inTurn(store: () => Promise<void>): Promise<void> {
    const turn = this.storing.then(store);
    this.storing = turn.catch(() => undefined);
    return turn;
  }

  /** Hangs up, and resolves once nothing more can be stored for this runner. */
  close(): Promise<void> {
    const jobId = this.current?.id ?? this.reported?.jobId;
    // An apply with no outcome may hold state, which a Release would let its agent drop.
    const unfinished = this.current?.kind === 'Apply' && !this.view().report?.outcome;
    if (jobId && !unfinished) this.session?.send({ $case: 'release', value: { jobId } });
    this.current = undefined;
    this.session?.close('this runner is no longer needed');
    return this.storing;
  }

  hearHeartbeat({ stage, resourcesInProgress, memoryBytes }: AgentHeartbeat): void {
    const activity = clip([stage || 'idle', ...resourcesInProgress.slice(0, 5)].join(', '), 500);
    this.state = { ...this.state, lastHeardAt: Date.now(), activity, memoryBytes };
  }

  hearReport(report: Report): void {
    if (this.current && report.jobId !== this.current.id) return;
    this.reported = { jobId: report.jobId, report: fromReport(report) };
    this.update({ lastHeardAt: Date.now() });
  }

  noteHandshake(problem: Failure): void {
    this.update({ handshakeProblem: problem });
  }

  noteTransfer(problem: Failure | undefined): void {
    if (problem?.reason !== this.state.transferProblem?.reason) this.update({ transferProblem: problem });
  }

  private sendJob(): void {
    if (!this.current) return;
    if (this.session && this.session.protocol < protocolFor(this.current)) {
      const message = `The agent of runner ${keyOf(this.expectation.runner)} is too old for what this Stack asks: it speaks protocol ${this.session.protocol}, and the job needs ${protocolFor(this.current)}.`;
      const outcome = {
        type: 'failed',
        failure: failure('ProtocolMismatch', { message }),
        interrupted: false,
        stateInDoubt: false,
      } as const;
      this.reported = { jobId: this.current.id, report: { stages: [], warnings: [], outcome } };
      return;
    }
    this.session?.send({ $case: 'assign', value: toAssign(this.current, this.deliveryToken) });
    if (this.cancelled) this.session?.send({ $case: 'cancel', value: { jobId: this.current.id } });
  }

  private update(change: Partial<AgentLink['state']>): void {
    this.state = { ...this.state, ...change };
    this.expectation.onChange();
  }
}
