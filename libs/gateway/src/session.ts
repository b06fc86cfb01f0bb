import { status, type Metadata, type ServerDuplexStream } from '@grpc/grpc-js';
import { failure, formatDuration, keyOf } from '@terrapulse/api';
import type { HandshakeResult, Logger, Telemetry } from '@terrapulse/platform';
import {
  HEARTBEATS_PER_TIMEOUT,
  PROTOCOL,
  REUSE_PROTOCOL,
  type Hello,
  type SessionRequest,
  type SessionResponse,
} from '@terrapulse/protocol';
import type { AgentLink, ServerMessage, Session } from './agent-link';
import { Refusal, toStatus } from './refusal';

export interface SessionContext {
  /** Authenticates a call and finds its runner. Throws a Refusal. */
  linkFor: (metadata: Metadata) => Promise<AgentLink>;
  version: string;
  /** This control plane's own address, where the dialled one could also lead to a standby. */
  address?: string;
  logger: Logger;
  telemetry: Telemetry;
}

type SessionCall = ServerDuplexStream<SessionRequest, SessionResponse>;

const REFUSAL_RESULTS: Partial<Record<status, HandshakeResult>> = {
  [status.UNAUTHENTICATED]: 'auth_rejected',
  [status.PERMISSION_DENIED]: 'not_expected',
  [status.FAILED_PRECONDITION]: 'protocol_mismatch',
  [status.DEADLINE_EXCEEDED]: 'timeout',
};

/** One Session stream: authentication, then Hello within its deadline, then messages until a silence. */
export class AgentSession implements Session {
  protocol = 0;
  private readonly call: SessionCall;
  private readonly context: SessionContext;
  private readonly openedAt = performance.now();
  private link: AgentLink | undefined;
  private state: 'greeting' | 'welcomed' | 'ended' = 'greeting';
  private deadline: NodeJS.Timeout | undefined;
  private pulse: NodeJS.Timeout | undefined;

  constructor(call: SessionCall, context: SessionContext) {
    this.call = call;
    this.context = context;
  }

  async serve(): Promise<void> {
    this.call.on('cancelled', () => this.end());
    try {
      const link = await this.context.linkFor(this.call.metadata);
      if (this.state === 'ended') return;
      this.link = link;
      this.deadline = setTimeout(() => this.missedHello(link), link.expectation.handshakeTimeoutMs);
      this.call.on('data', (request: SessionRequest) => this.receive(link, request));
      this.call.on('end', () => this.close('the agent hung up'));
    } catch (error) {
      this.refuse(error);
    }
  }

  send(message: ServerMessage): void {
    if (this.state !== 'ended') this.call.write({ message });
  }

  retime(heartbeatTimeoutMs: number): void {
    const { protocol } = this;
    const { version, address = '' } = this.context;
    this.send({ $case: 'welcome', value: { protocol, serverVersion: version, heartbeatTimeoutMs, address } });
    clearTimeout(this.deadline);
    clearInterval(this.pulse);
    this.deadline = setTimeout(() => this.close('the agent fell silent'), heartbeatTimeoutMs);
    this.pulse = setInterval(
      () => this.send({ $case: 'heartbeat', value: {} }),
      heartbeatTimeoutMs / HEARTBEATS_PER_TIMEOUT,
    );
  }

  close(why: string): void {
    if (this.state === 'ended') return;
    this.end();
    this.call.emit('error', { code: status.UNAVAILABLE, details: why });
  }

  private receive(link: AgentLink, { message }: SessionRequest): void {
    if (this.state === 'greeting' && message?.$case === 'hello') this.greet(link, message.value);
    if (this.state !== 'welcomed') return;
    this.deadline?.refresh();
    if (message?.$case === 'heartbeat') link.hearHeartbeat(message.value);
    if (message?.$case === 'report') link.hearReport(message.value);
    if (message?.$case === 'idle') link.hearIdle();
  }

  private greet(link: AgentLink, hello: Hello): void {
    const { runner, heartbeatTimeoutMs } = link.expectation;
    const { version } = this.context;
    const protocol = Math.min(hello.maxProtocol, PROTOCOL.max);
    if (protocol < Math.max(hello.minProtocol, PROTOCOL.min)) {
      const sides = `agent ${hello.agentVersion} speaks protocol ${hello.minProtocol} to ${hello.maxProtocol}, and control plane ${version} speaks ${PROTOCOL.min} to ${PROTOCOL.max}`;
      link.noteHandshake(
        failure('ProtocolMismatch', {
          message: `Runner ${keyOf(runner)} was turned away: ${sides}.`,
          evidence: [this.origin()],
        }),
      );
      this.refuse(new Refusal(status.FAILED_PRECONDITION, sides));
      return;
    }
    this.state = 'welcomed';
    this.protocol = protocol;
    this.record('welcomed');
    this.retime(heartbeatTimeoutMs);
    // An older agent does not say. If it holds a job, its Report follows.
    link.attach(this, hello.idle || protocol < REUSE_PROTOCOL);
  }

  private missedHello(link: AgentLink): void {
    const { runner, handshakeTimeoutMs } = link.expectation;
    const silence = `sent no Hello in ${formatDuration(handshakeTimeoutMs)}`;
    link.noteHandshake(
      failure('HandshakeTimeout', {
        message: `Runner ${keyOf(runner)} connected and was authenticated, but ${silence}.`,
        evidence: [this.origin()],
      }),
    );
    this.refuse(new Refusal(status.DEADLINE_EXCEEDED, `the agent ${silence}`));
  }

  private refuse(error: unknown): void {
    if (this.state === 'ended') return;
    const refusal = toStatus(error);
    const result = REFUSAL_RESULTS[refusal.code] ?? 'auth_unavailable';
    this.record(result);
    this.context.logger.warn({ peer: this.call.getPeer(), result, why: refusal.details }, 'turned an agent away');
    this.end();
    this.call.emit('error', refusal);
  }

  private origin(): string {
    return `It called from ${this.call.getPeer()}, and its token was accepted.`;
  }

  private record(result: HandshakeResult): void {
    this.context.telemetry({ type: 'handshake', result, durationMs: performance.now() - this.openedAt });
  }

  private end(): void {
    this.state = 'ended';
    clearTimeout(this.deadline);
    clearInterval(this.pulse);
    this.link?.detach(this);
  }
}
