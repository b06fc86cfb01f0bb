import { once } from 'node:events';
import type { AddressInfo, Socket } from 'node:net';
import { createServer, type SecureContextOptions, type Server as TlsServer } from 'node:tls';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { AgentServiceService, decodeSessionRequest, TRANSPORT_OPTIONS } from '@terrapulse/protocol';
import { DEFAULT_BOUNDS } from './bounds';
import type { KeyPair } from './certificates';
import { Connections } from './connections';
import { gate } from './gate';
import { Handshakes } from './handshakes';
import { leader, type Desk } from './leader';
import type { GatewayOptions, Role, RoleContext } from './role';
import { standby } from './standby';

export interface ListenAddress {
  /** Unset: every address, in both IP families. */
  host?: string;
  port: number;
}

const IDLE_MS = 30_000;
const SERVICE = {
  ...AgentServiceService,
  session: { ...AgentServiceService.session, requestDeserialize: decodeSessionRequest },
};

/** The server that agents dial. It is a standby, which only redirects, until it is told to lead. */
export class Gateway {
  private readonly context: RoleContext;
  private readonly connections: Connections;
  private tls: TlsServer | undefined;
  private grpc: { take(socket: Socket): void; end(): void } | undefined;

  constructor(options: GatewayOptions) {
    const bounds = { ...DEFAULT_BOUNDS, ...options.bounds };
    this.context = { ...options, bounds, handshakes: new Handshakes(options) };
    this.connections = new Connections(bounds);
  }

  /** TLS ends here and not in grpc-js, which gives a handshake no deadline and reports none that fail. */
  async listen(address: ListenAddress, identity: KeyPair): Promise<number> {
    const { bounds, handshakes } = this.context;
    const tls = (this.tls = createServer({
      ...secureContext(identity),
      ALPNProtocols: ['h2'],
      handshakeTimeout: bounds.tlsHandshakeMs,
      noDelay: true,
    }));
    this.standBy();
    tls.on('connection', (socket: Socket) => this.connections.add(socket));
    tls.on('secureConnection', (socket) => this.grpc?.take(socket));
    tls.on('tlsClientError', (_error, socket) => {
      handshakes.record('tls_failed');
      socket.destroy();
    });
    await once(tls.listen(address), 'listening');
    // Accepting fails when the process has no file descriptor left, and works again once one is free.
    tls.on('error', (err: Error) => this.context.logger.warn({ err }, 'could not accept a connection'));
    return (tls.address() as AddressInfo).port;
  }

  /** For connections from now on. */
  present(identity: KeyPair): void {
    this.tls?.setSecureContext(secureContext(identity));
  }

  lead(desk: Desk): void {
    this.become(leader(this.context, desk));
  }

  /** Hangs up, and releases no job: agents carry on, and report to the next leader. */
  standBy(): void {
    this.become(standby(this.context));
  }

  stop(): void {
    this.tls?.close();
    this.grpc?.end();
    this.tls = this.grpc = undefined;
    this.connections.closeAll();
  }

  private become(role: Role): void {
    if (!this.tls) return;
    const { bounds } = this.context;
    const server = new Server({
      ...TRANSPORT_OPTIONS,
      'grpc.max_connection_idle_ms': IDLE_MS,
      'grpc.max_concurrent_streams': bounds.streamsPerConnection,
      'grpc.max_receive_message_length': bounds.messageBytes,
      ...role.serverOptions,
      interceptors: [gate(role, this.connections, bounds)],
    });
    server.addService(SERVICE, role.handlers);
    const injector = server.createConnectionInjector(ServerCredentials.createInsecure());
    this.grpc?.end();
    this.grpc = { take: (socket) => injector.injectConnection(socket), end: () => server.forceShutdown() };
  }
}

function secureContext({ certPem, keyPem }: KeyPair): SecureContextOptions {
  return { cert: certPem, key: keyPem, minVersion: 'TLSv1.3' };
}
