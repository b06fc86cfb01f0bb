import { status, type Metadata, type sendUnaryData } from '@grpc/grpc-js';
import { keyOf } from '@terrapulse/api';
import type { Identification, Logger, Telemetry } from '@terrapulse/platform';
import { DELIVERY_HEADER, type AgentServiceServer } from '@terrapulse/protocol';
import type { AgentLink } from './agent-link';
import { Authenticator } from './authenticator';
import type { UploadSlots } from './job';
import type { Links } from './links';
import { Refusal, toStatus } from './refusal';
import { AgentSession } from './session';
import { append, download, lateReceiver, linkReceiver, upload, type Receiver } from './transfers';

export interface GatewayOptions {
  identify: (token: string) => Promise<Identification>;
  version: string;
  /** This gateway's own `ip:port`, where there are several behind one address. */
  address?: string;
  /** Where a standby sends agents. */
  leaderAddress?: () => string | undefined;
  logger: Logger;
  telemetry: Telemetry;
}

/** What a leader serves. */
export interface Desk {
  links: Links;
  /** Takes state from an apply that no link is following, given its job's `delivery`. */
  lateUploads: (claims: string) => UploadSlots;
}

export function leaderHandlers(options: GatewayOptions, { links, lateUploads }: Desk): AgentServiceServer {
  const authenticator = new Authenticator(options.identify);
  const linkFor = async (metadata: Metadata): Promise<AgentLink> => {
    const runner = await authenticator.authenticate(metadata);
    const link = links.of(runner);
    if (link) return link;
    throw new Refusal(status.PERMISSION_DENIED, `no Run is waiting for ${keyOf(runner)}`);
  };
  const deliveryOf = (metadata: Metadata): ReturnType<Links['ofDelivery']> =>
    links.ofDelivery(String(metadata.get(DELIVERY_HEADER)[0] ?? ''));
  const receiverFor = async (metadata: Metadata): Promise<Receiver> => {
    const delivery = deliveryOf(metadata);
    if (delivery && !delivery.link) return lateReceiver(lateUploads(delivery.claims));
    return linkReceiver(delivery?.link ?? (await linkFor(metadata)));
  };
  return {
    session: (call) => void new AgentSession(call, { ...options, linkFor }).serve(),
    download: (call) => {
      linkFor(call.metadata)
        .then((link) => download(link, call))
        .catch((error: unknown) => call.emit('error', toStatus(error)));
    },
    upload: (call, callback) => reply(callback, async () => upload(await receiverFor(call.metadata), call)),
    append: (call, callback) =>
      reply(callback, async () =>
        append(deliveryOf(call.metadata)?.link ?? (await linkFor(call.metadata)), call.request),
      ),
  };
}

/** The leader's address is no secret, so a standby needs no API server to hand it out. */
export function standbyHandlers({ leaderAddress, address: own, telemetry }: GatewayOptions): AgentServiceServer {
  const refusal = { code: status.UNAVAILABLE, details: 'this control plane is not the leader' };
  return {
    session: (call) => {
      const address = leaderAddress?.();
      if (address === undefined || address === own) {
        call.emit('error', { ...refusal, details: 'no control plane is leading yet' });
        return;
      }
      telemetry({ type: 'handshake', result: 'redirected', durationMs: 0 });
      call.write({ message: { $case: 'redirect', value: { address } } });
      call.emit('error', refusal);
    },
    download: (call) => call.emit('error', refusal),
    upload: (_call, callback) => callback(refusal),
    append: (_call, callback) => callback(refusal),
  };
}

function reply<T>(callback: sendUnaryData<T>, answer: () => Promise<T>): void {
  answer().then(
    (response) => callback(null, response),
    (error: unknown) => callback(toStatus(error)),
  );
}
