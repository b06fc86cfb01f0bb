import {
  ServerInterceptingCall,
  status,
  type Metadata,
  type ServerInterceptingCallInterface,
  type ServerInterceptor,
} from '@grpc/grpc-js';
import { AgentServiceService } from '@terrapulse/protocol';
import { Allowances } from './allowances';
import type { Bounds } from './bounds';
import type { Connections } from './connections';
import { Refusal, toStatus } from './refusal';

export type Method = keyof typeof AgentServiceService;

/** A call of which only the headers have been read. */
export interface Arrival {
  method: Method;
  metadata: Metadata;
  /** Its IP address. */
  peer: string;
  arrivedAt: number;
  /** Aborts when the call has ended, however it ends. */
  ended: AbortSignal;
}

export interface Doorkeeper {
  /** Resolves to the runner that is calling, or to undefined for a call that needs none. Throws a Refusal. */
  admit(arrival: Arrival): Promise<string | undefined>;
  onRefused?(arrival: Arrival, error: unknown): void;
}

/**
 * Stands before every handler, and holds each call to its bounds. It is an interceptor because grpc-js reads the whole
 * request of a unary call before its handler can refuse it.
 */
export function gate(doorkeeper: Doorkeeper, connections: Connections, bounds: Bounds): ServerInterceptor {
  const allowances = new Allowances(bounds);
  return ({ path }, call) => {
    const method = methodAt(path);
    const ends = call.getConnectionInfo();
    const ending = new AbortController();
    const { signal: ended } = ending;
    let runner: string | undefined;
    const after = (ms: number, action: () => void): void => {
      const cancel = (): void => clearTimeout(timer);
      const timer = setTimeout(() => {
        ended.removeEventListener('abort', cancel);
        action();
      }, ms);
      ended.addEventListener('abort', cancel);
    };
    const admit = async (arrival: Arrival): Promise<void> => {
      refuseCompression(call);
      runner = await doorkeeper.admit(arrival);
      ended.throwIfAborted();
      if (runner === undefined) return;
      allowances.openCall(runner, ended);
      connections.recognise(ends, runner);
      // No status can reach a peer that has stopped reading, so only hanging up frees what its call holds.
      if (method !== 'session') after(bounds.transferMs, () => connections.hangUp(ends));
    };
    connections.noteCall(ends);
    return new ServerInterceptingCall(call, {
      start: (listen) =>
        listen({
          onReceiveMetadata: (metadata, next) => {
            const arrival = { method, metadata, peer: ends.remoteAddress ?? '', arrivedAt: performance.now(), ended };
            admit(arrival).then(
              () => next(metadata),
              (error: unknown) => {
                if (ended.aborted) return;
                doorkeeper.onRefused?.(arrival, error);
                call.sendStatus(toStatus(error));
              },
            );
          },
          // grpc-js reads no further message until this one has been passed on.
          onReceiveMessage: (message: unknown, next) => {
            const delayMs = method === 'session' && runner !== undefined ? allowances.delayMs(runner) : 0;
            if (delayMs > 0) after(delayMs, () => next(message));
            else next(message);
          },
          onCancel: () => ending.abort(new Refusal(status.CANCELLED, 'the call has ended')),
        }),
    });
  };
}

function methodAt(path: string): Method {
  const found = Object.entries(AgentServiceService).find(([, method]) => method.path === path);
  if (!found) throw new Error(`${path} is served, but is no method of the agent's service`);
  return found[0] as Method;
}

/**
 * No agent compresses, and grpc-js would inflate all the messages of a packet at once, to a thousand times their size.
 * It has no option against that, and keeps the header from the metadata.
 */
function refuseCompression(call: ServerInterceptingCallInterface): void {
  const encoding: unknown = Reflect.get(call, 'incomingEncoding');
  if (typeof encoding === 'string' && encoding !== 'identity')
    throw new Refusal(status.UNIMPLEMENTED, 'compressed messages are not accepted');
}
