import { status } from '@grpc/grpc-js';
import type { Role, RoleContext } from './role';
import { Refusal, toStatus } from './refusal';

const NOT_LEADER = new Refusal(status.UNAVAILABLE, 'this control plane is not the leader');

/** Only redirects. The leader's address is no secret, so a standby needs no API server to hand it out. */
export function standby({ leaderAddress, address: own, handshakes }: RoleContext): Role {
  return {
    // An agent that knows nothing of redirects connects again, and in time reaches the leader.
    serverOptions: { 'grpc.max_connection_age_ms': 1000, 'grpc.max_connection_age_grace_ms': 1000 },
    admit: ({ method }) => (method === 'session' ? Promise.resolve(undefined) : Promise.reject(NOT_LEADER)),
    handlers: {
      session: (call) => {
        const address = leaderAddress?.();
        if (address === undefined || address === own) {
          call.emit('error', { code: status.UNAVAILABLE, details: 'no control plane is leading yet' });
          return;
        }
        handshakes.record('redirected');
        call.write({ message: { $case: 'redirect', value: { address } } });
        call.emit('error', toStatus(NOT_LEADER));
      },
      download: (call) => call.emit('error', toStatus(NOT_LEADER)),
      upload: (_call, callback) => callback(toStatus(NOT_LEADER)),
      append: (_call, callback) => callback(toStatus(NOT_LEADER)),
    },
  };
}
