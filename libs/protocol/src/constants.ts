/** `max` is this release's protocol. An agent on `min`, that of the last release, only finishes the Run that it has. */
export const PROTOCOL = { min: 4, max: 5 } as const;

/** The name in the control plane's certificate. Agents check it whatever address they dialled. */
export const GATEWAY_SERVER_NAME = 'gateway.terrapulse.internal';

export const HEARTBEATS_PER_TIMEOUT = 3;

/** Channel options that both ends need. grpc-js leaves keepalive off, and so never notices a frozen link. */
export const TRANSPORT_OPTIONS = {
  'grpc.keepalive_time_ms': 20_000,
  'grpc.keepalive_timeout_ms': 10_000,
  'grpc.enable_channelz': 0,
  'grpc-node.flow_control_window': 4 * 1024 * 1024,
} as const;

/** The metadata key of an apply's delivery token. */
export const DELIVERY_HEADER = 'terrapulse-delivery';
