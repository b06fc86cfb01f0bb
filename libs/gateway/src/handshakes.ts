import { status } from '@grpc/grpc-js';
import type { HandshakeResult, Logger, Telemetry } from '@terrapulse/platform';
import { toStatus } from './refusal';

const REFUSAL_RESULTS: Partial<Record<status, HandshakeResult>> = {
  [status.UNAUTHENTICATED]: 'auth_rejected',
  [status.PERMISSION_DENIED]: 'not_expected',
  [status.RESOURCE_EXHAUSTED]: 'not_expected',
  [status.FAILED_PRECONDITION]: 'protocol_mismatch',
  [status.UNIMPLEMENTED]: 'protocol_mismatch',
  [status.DEADLINE_EXCEEDED]: 'timeout',
};

/** Anyone can be refused as often as they like, and must not fill the log by that. The metric counts them all. */
const LOGGED = { lines: 100, perMs: 60_000 };

/** Records how each attempt to open a session ended. */
export class Handshakes {
  private readonly outlets: { logger: Logger; telemetry: Telemetry };
  private window = { until: 0, lines: 0 };

  constructor(outlets: Handshakes['outlets']) {
    this.outlets = outlets;
  }

  record(result: HandshakeResult, arrivedAt = performance.now()): void {
    this.outlets.telemetry({ type: 'handshake', result, durationMs: performance.now() - arrivedAt });
  }

  refused({ peer, arrivedAt }: { peer: string; arrivedAt: number }, error: unknown): void {
    const { logger } = this.outlets;
    const { code, details: why } = toStatus(error);
    const result = REFUSAL_RESULTS[code] ?? 'auth_unavailable';
    this.record(result, arrivedAt);
    if (performance.now() >= this.window.until) this.window = { until: performance.now() + LOGGED.perMs, lines: 0 };
    const line = ++this.window.lines;
    if (line <= LOGGED.lines) logger.warn({ peer, result, why }, 'turned an agent away');
    if (line === LOGGED.lines) logger.warn({}, 'further agents that are turned away in this minute are only counted');
  }
}
