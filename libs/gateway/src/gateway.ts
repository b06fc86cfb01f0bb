import { once } from 'node:events';
import type { AddressInfo, Socket } from 'node:net';
import { createServer } from 'node:tls';
import { Server, ServerCredentials, status, type Metadata, type sendUnaryData } from '@grpc/grpc-js';
import { keyOf, type Ref } from '@terrapulse/api';
import type { Identification, Logger, Telemetry } from '@terrapulse/platform';
import { AgentServiceService, TRANSPORT_OPTIONS, type AgentServiceServer } from '@terrapulse/protocol';
import { AgentLink, type Expectation, type LinkView } from './agent-link';
import { Authenticator } from './authenticator';
import type { KeyPair } from './certificates';
import type { Job } from './job';
import { Refusal, toStatus } from './refusal';
import { AgentSession } from './session';
import { append, download, upload } from './transfers';

export interface GatewayOptions {
  identify: (token: string) => Promise<Identification>;
  version: string;
  logger: Logger;
  telemetry: Telemetry;
}

export interface ListenAddress {
  /** Unset: every address, in both IP families. */
  host?: string;
  port: number;
}

const TLS_HANDSHAKE_TIMEOUT_MS = 10_000;
const SERVER_OPTIONS = {
  ...TRANSPORT_OPTIONS,
  'grpc.max_connection_idle_ms': 30_000,
  'grpc.max_concurrent_streams': 32,
};

/** The server that agents dial. It serves only runners that it has been told to expect, and only their own job. */
export class Gateway {
  private readonly options: GatewayOptions;
  private readonly authenticator: Authenticator;
  private readonly links = new Map<string, AgentLink>();
  private shutDown: (() => void) | undefined;

  constructor(options: GatewayOptions) {
    this.options = options;
    this.authenticator = new Authenticator(options.identify);
  }

  /** TLS ends here and not in grpc-js, which gives a handshake no deadline and reports none that fail. */
  async listen(address: ListenAddress, identity: KeyPair): Promise<number> {
    const grpc = new Server(SERVER_OPTIONS);
    grpc.addService(AgentServiceService, this.handlers());
    const injector = grpc.createConnectionInjector(ServerCredentials.createInsecure());
    const sockets = new Set<Socket>();
    const tls = createServer({
      cert: identity.certPem,
      key: identity.keyPem,
      minVersion: 'TLSv1.3',
      ALPNProtocols: ['h2'],
      handshakeTimeout: TLS_HANDSHAKE_TIMEOUT_MS,
      noDelay: true,
    });
    tls.on('connection', (socket: Socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
    tls.on('secureConnection', (socket) => injector.injectConnection(socket));
    tls.on('tlsClientError', (_error, socket) => {
      this.options.telemetry({ type: 'handshake', result: 'tls_failed', durationMs: 0 });
      socket.destroy();
    });
    await once(tls.listen(address), 'listening');
    this.shutDown = () => {
      tls.close();
      grpc.forceShutdown();
      for (const socket of sockets) socket.destroy();
    };
    return (tls.address() as AddressInfo).port;
  }

  /** Releases no job: agents carry on, and report to the next control plane. */
  stop(): void {
    this.shutDown?.();
    this.shutDown = undefined;
  }

  /** Lets a runner connect. Repeating it changes nothing. */
  expect(expectation: Expectation): LinkView {
    let link = this.links.get(keyOf(expectation.runner));
    if (link?.expectation.runner.uid !== expectation.runner.uid) {
      void link?.close();
      link = new AgentLink(expectation);
      this.links.set(keyOf(expectation.runner), link);
    }
    return link.view();
  }

  view(runner: Ref): LinkView | undefined {
    return this.links.get(keyOf(runner))?.view();
  }

  views(): LinkView[] {
    return [...this.links.values()].map((link) => link.view());
  }

  assign(runner: Ref, job: Job): void {
    this.links.get(keyOf(runner))?.assign(job);
  }

  cancel(runner: Ref): void {
    this.links.get(keyOf(runner))?.cancel();
  }

  /** Releases the runner's job, and serves it no more. */
  async dismiss(runner: Ref): Promise<void> {
    const link = this.links.get(keyOf(runner));
    this.links.delete(keyOf(runner));
    await link?.close();
  }

  private async linkFor(metadata: Metadata): Promise<AgentLink> {
    const runner = await this.authenticator.authenticate(metadata);
    const link = this.links.get(keyOf(runner));
    if (link?.expectation.runner.uid === runner.uid) return link;
    throw new Refusal(status.PERMISSION_DENIED, `no Run is waiting for ${keyOf(runner)}`);
  }

  private handlers(): AgentServiceServer {
    const linkFor = (metadata: Metadata): Promise<AgentLink> => this.linkFor(metadata);
    const reply = <T>(result: Promise<T>, callback: sendUnaryData<T>): void => {
      result.then(
        (response) => callback(null, response),
        (error: unknown) => callback(toStatus(error)),
      );
    };
    return {
      session: (call) => void new AgentSession(call, { ...this.options, linkFor }).serve(),
      download: (call) => {
        linkFor(call.metadata)
          .then((link) => download(link, call))
          .catch((error: unknown) => call.emit('error', toStatus(error)));
      },
      upload: (call, callback) =>
        reply(
          linkFor(call.metadata).then((link) => upload(link, call)),
          callback,
        ),
      append: (call, callback) =>
        reply(
          linkFor(call.metadata).then((link) => append(link, call.request)),
          callback,
        ),
    };
  }
}
