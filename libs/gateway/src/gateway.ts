import { once } from 'node:events';
import type { AddressInfo, Socket } from 'node:net';
import { createServer, type SecureContextOptions, type Server as TlsServer } from 'node:tls';
import { Server, ServerCredentials, type ServerOptions } from '@grpc/grpc-js';
import { AgentServiceService, TRANSPORT_OPTIONS, type AgentServiceServer } from '@terrapulse/protocol';
import type { KeyPair } from './certificates';
import { leaderHandlers, standbyHandlers, type Desk, type GatewayOptions } from './handlers';

export type { Desk, GatewayOptions } from './handlers';

export interface ListenAddress {
  /** Unset: every address, in both IP families. */
  host?: string;
  port: number;
}

interface Role {
  take(socket: Socket): void;
  end(): void;
}

const TLS_HANDSHAKE_TIMEOUT_MS = 10_000;
const SERVER_OPTIONS = {
  ...TRANSPORT_OPTIONS,
  'grpc.max_connection_idle_ms': 30_000,
  'grpc.max_concurrent_streams': 32,
};
/** An agent that knows nothing of redirects connects again, and in time reaches the leader. */
const STANDBY_OPTIONS = { 'grpc.max_connection_age_ms': 1000, 'grpc.max_connection_age_grace_ms': 1000 };

/** The server that agents dial. It is a standby, which only redirects, until it is told to lead. */
export class Gateway {
  private readonly options: GatewayOptions;
  private readonly sockets = new Set<Socket>();
  private tls: TlsServer | undefined;
  private role: Role | undefined;

  constructor(options: GatewayOptions) {
    this.options = options;
  }

  /** TLS ends here and not in grpc-js, which gives a handshake no deadline and reports none that fail. */
  async listen(address: ListenAddress, identity: KeyPair): Promise<number> {
    const { sockets } = this;
    const tls = (this.tls = createServer({
      ...secureContext(identity),
      ALPNProtocols: ['h2'],
      handshakeTimeout: TLS_HANDSHAKE_TIMEOUT_MS,
      noDelay: true,
    }));
    this.standBy();
    tls.on('connection', (socket: Socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
    tls.on('secureConnection', (socket) => this.role?.take(socket));
    tls.on('tlsClientError', (_error, socket) => {
      this.options.telemetry({ type: 'handshake', result: 'tls_failed', durationMs: 0 });
      socket.destroy();
    });
    await once(tls.listen(address), 'listening');
    return (tls.address() as AddressInfo).port;
  }

  /** For connections from now on. */
  present(identity: KeyPair): void {
    this.tls?.setSecureContext(secureContext(identity));
  }

  lead(desk: Desk): void {
    this.become(leaderHandlers(this.options, desk), {});
  }

  /** Hangs up, and releases no job: agents carry on, and report to the next leader. */
  standBy(): void {
    this.become(standbyHandlers(this.options), STANDBY_OPTIONS);
  }

  stop(): void {
    this.tls?.close();
    this.role?.end();
    this.tls = this.role = undefined;
    for (const socket of this.sockets) socket.destroy();
  }

  private become(handlers: AgentServiceServer, options: ServerOptions): void {
    if (!this.tls) return;
    const grpc = new Server({ ...SERVER_OPTIONS, ...options });
    grpc.addService(AgentServiceService, handlers);
    const injector = grpc.createConnectionInjector(ServerCredentials.createInsecure());
    this.role?.end();
    this.role = { take: (socket) => injector.injectConnection(socket), end: () => grpc.forceShutdown() };
  }
}

function secureContext({ certPem, keyPem }: KeyPair): SecureContextOptions {
  return { cert: certPem, key: keyPem, minVersion: 'TLSv1.3' };
}
