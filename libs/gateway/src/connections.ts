import type { Socket } from 'node:net';
import type { Bounds } from './bounds';

/** Tells one connection from all others. A socket has these fields, and so has gRPC's record of a call. */
export type Ends = Partial<Pick<Socket, 'localAddress' | 'remoteAddress' | 'remotePort'>>;

interface Connection {
  socket: Socket;
  peer: string;
  /** Whose call was first accepted on it. Until then it is in the lobby. */
  runner?: string;
  places: number;
  deadline: NodeJS.Timeout;
}

/** Oldest first. */
interface Group {
  connections: Set<Connection>;
  places: number;
}

/**
 * Every open connection, from its first packet. Room is made by hanging up on the oldest connection of whoever has
 * the most, and never by turning a new one away: that would let whoever came first keep all agents out.
 */
export class Connections {
  private readonly bounds: Bounds;
  private readonly all = new Map<string, Connection>();
  private readonly lobby = new Map<string, Group>();
  private readonly ofRunners = new Map<string, Set<Connection>>();
  private placesTaken = 0;

  constructor(bounds: Bounds) {
    this.bounds = bounds;
  }

  add(socket: Socket): void {
    const key = keyOfEnds(socket);
    // The system has given these ends to a new connection, so the old one is over, though it has yet to say so.
    this.hangUp(socket);
    const deadline = setTimeout(() => socket.destroy(), this.bounds.lobbyMs);
    const connection = { socket, peer: socket.remoteAddress ?? '', places: 0, deadline };
    this.all.set(key, connection);
    socket.on('close', () => {
      this.forget(connection);
      if (this.all.get(key) === connection) this.all.delete(key);
    });
    this.takePlace(connection);
  }

  noteCall(ends: Ends): void {
    const connection = this.find(ends);
    if (connection && connection.runner === undefined) this.takePlace(connection);
  }

  /** Takes a connection out of the lobby, because a runner's call on it has been accepted. */
  recognise(ends: Ends, runner: string): void {
    const connection = this.find(ends);
    if (!connection || connection.runner !== undefined) return;
    this.forget(connection);
    connection.runner = runner;
    const own = (this.ofRunners.get(runner) ?? new Set()).add(connection);
    this.ofRunners.set(runner, own);
    if (own.size > this.bounds.connectionsPerRunner) this.dropOldest(own);
  }

  hangUp(ends: Ends): void {
    this.find(ends)?.socket.destroy();
  }

  closeAll(): void {
    for (const { socket } of this.all.values()) socket.destroy();
  }

  private find(ends: Ends): Connection | undefined {
    const connection = this.all.get(keyOfEnds(ends));
    return connection?.socket.destroyed ? undefined : connection;
  }

  private takePlace(connection: Connection): void {
    const group = this.lobby.get(connection.peer) ?? { connections: new Set(), places: 0 };
    this.lobby.set(connection.peer, group);
    group.connections.add(connection);
    connection.places++;
    group.places++;
    if (++this.placesTaken <= this.bounds.lobbyPlaces) return;
    const largest = [...this.lobby.values()].reduce((most, other) => (other.places > most.places ? other : most));
    this.dropOldest(largest.connections);
  }

  private dropOldest([oldest]: Set<Connection>): void {
    if (!oldest) return;
    this.forget(oldest);
    oldest.socket.destroy();
  }

  private forget(connection: Connection): void {
    const { peer, runner = '', places, deadline } = connection;
    clearTimeout(deadline);
    const [group, own] = [this.lobby.get(peer), this.ofRunners.get(runner)];
    if (own?.delete(connection) && own.size === 0) this.ofRunners.delete(runner);
    if (!group?.connections.delete(connection)) return;
    group.places -= places;
    this.placesTaken -= places;
    if (group.connections.size === 0) this.lobby.delete(peer);
  }
}

function keyOfEnds({ localAddress = '', remoteAddress = '', remotePort = 0 }: Ends): string {
  return `${localAddress} ${remoteAddress} ${remotePort}`;
}
