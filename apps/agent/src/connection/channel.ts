import { readFileSync } from 'node:fs';
import { credentials, Metadata } from '@grpc/grpc-js';
import { AgentServiceClient, DELIVERY_HEADER, GATEWAY_SERVER_NAME, TRANSPORT_OPTIONS } from '@terrapulse/protocol';
import type { Target } from './dialler';

const OPTIONS = {
  ...TRANSPORT_OPTIONS,
  // A proxy that is set for the engine would otherwise capture the agent too.
  'grpc.enable_http_proxy': 0,
  'grpc.use_local_subchannel_pool': 1,
  'grpc.enable_retries': 0,
  'grpc.max_reconnect_backoff_ms': 2000,
  'grpc.ssl_target_name_override': GATEWAY_SERVER_NAME,
  'grpc.default_authority': GATEWAY_SERVER_NAME,
};

/** One connection to the control plane. */
export class Channel {
  readonly address: string;
  readonly client: AgentServiceClient;
  private readonly tokenFile: string;

  constructor({ address, ca }: Target, tokenFile: string) {
    this.address = address;
    this.tokenFile = tokenFile;
    const scheme = address.startsWith('[') ? 'ipv6' : 'ipv4';
    this.client = new AgentServiceClient(`${scheme}:${address}`, credentials.createSsl(ca), OPTIONS);
  }

  /** The kubelet rotates the token, so it is read for every call. */
  metadata(deliveryToken?: string): Metadata {
    const metadata = new Metadata();
    if (deliveryToken) metadata.set(DELIVERY_HEADER, deliveryToken);
    try {
      metadata.set('authorization', `Bearer ${readFileSync(this.tokenFile, 'utf8').trim()}`);
    } catch {
      // The call goes without, and the control plane's refusal says so.
    }
    return metadata;
  }

  close(): void {
    this.client.close();
  }
}
