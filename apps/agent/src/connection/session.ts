import { status, type ServiceError } from '@grpc/grpc-js';
import { FailureError, formatDuration, type FailureReason } from '@terrapulse/api/reasons';
import { HEARTBEATS_PER_TIMEOUT, PROTOCOL, type SessionRequest, type SessionResponse } from '@terrapulse/protocol';
import type { Settings } from '../settings';
import type { Channel } from './channel';

export type AgentMessage = NonNullable<SessionRequest['message']>;
export type ServerMessage = NonNullable<SessionResponse['message']>;

export interface Session {
  send(message: AgentMessage): void;
}

export interface SessionOptions {
  channel: Channel;
  settings: Pick<Settings, 'runner' | 'version' | 'handshakeTimeoutMs'>;
  /** For the Welcome. */
  deadline: number;
  signal: AbortSignal;
  heartbeat: () => AgentMessage;
  onWelcome: (session: Session) => void;
  onMessage: (message: ServerMessage) => void;
}

const REFUSALS: Partial<Record<status, FailureReason>> = {
  [status.UNAUTHENTICATED]: 'AuthRejected',
  [status.PERMISSION_DENIED]: 'AuthRejected',
  [status.FAILED_PRECONDITION]: 'ProtocolMismatch',
  [status.UNIMPLEMENTED]: 'ProtocolMismatch',
};

/** Holds one Session stream. Resolves to why it ended, or throws a FailureError if no Welcome came. */
export function openSession(options: SessionOptions): Promise<string> {
  const { channel, settings, signal } = options;
  return new Promise((resolve, reject) => {
    const call = channel.client.session(channel.metadata());
    let pulse: NodeJS.Timeout | undefined;
    let ended = false;
    const send = (message: AgentMessage): void => {
      if (!ended) call.write({ message });
    };
    const end = (why: string, reason: FailureReason = 'HandshakeTimeout'): void => {
      if (ended) return;
      ended = true;
      clearTimeout(deadline);
      clearInterval(pulse);
      signal.removeEventListener('abort', onAbort);
      call.cancel();
      const message = `Runner ${settings.runner} reached ${channel.address} and said Hello, but ${why}.`;
      if (pulse) resolve(why);
      else
        reject(
          new FailureError(reason, {
            message,
            evidence: ['DNS, TCP and TLS worked.', `The agent is ${settings.version}.`],
          }),
        );
    };
    const onAbort = (): void => end('the agent is exiting');
    const mute = `got no Welcome in ${formatDuration(settings.handshakeTimeoutMs)} (timeouts.handshake)`;
    let deadline = setTimeout(() => end(mute), options.deadline - Date.now());

    signal.addEventListener('abort', onAbort);
    call.on('error', ({ code, details }: ServiceError) =>
      end(`the answer was ${status[code]}: ${details}`, REFUSALS[code]),
    );
    call.on('status', () => end('the control plane hung up'));
    call.on('data', ({ message }: SessionResponse) => {
      if (ended) return;
      if (pulse) {
        deadline.refresh();
        if (message) options.onMessage(message);
      } else if (message?.$case === 'welcome') {
        const { heartbeatTimeoutMs } = message.value;
        clearTimeout(deadline);
        deadline = setTimeout(() => end('the control plane fell silent'), heartbeatTimeoutMs);
        pulse = setInterval(() => send(options.heartbeat()), heartbeatTimeoutMs / HEARTBEATS_PER_TIMEOUT);
        options.onWelcome({ send });
      }
    });
    send({
      $case: 'hello',
      value: { minProtocol: PROTOCOL.min, maxProtocol: PROTOCOL.max, agentVersion: settings.version },
    });
  });
}
