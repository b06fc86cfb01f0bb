import { MIB } from '@terrapulse/text';

/**
 * The memory that one streaming upload or download uses. It covers gRPC's window and queue, three differently encoded
 * copies of one chunk of content, and zlib's buffers.
 */
export const STREAM_BYTES = 16 * MIB;
/**
 * The share of the process's memory limit that uploads and downloads may use together, called the budget. The rest of
 * the memory is for caches and uncollected garbage.
 */
const SHARE_OF_MEMORY = 1 / 4;
const WITHOUT_LIMIT_BYTES = 512 * MIB;

/**
 * The share of the budget that only transfers of state may use. Other transfers, such as uploads to a slow bucket,
 * therefore cannot block a transfer of state.
 */
const SHARE_FOR_STATE = 1 / 4;

export interface Reservation {
  namespace: string;
  bytes: number;
  /** True for a transfer of state, which may use the part of the budget that is reserved for state. */
  isState?: boolean;
  /**
   * Makes `reserve` reject with `BusyError` if this many reservations are already waiting. Set it if the caller already
   * holds data in memory while it waits, so that such callers cannot pile up.
   */
  maxWaiting?: number;
  signal?: AbortSignal;
}

interface Request extends Reservation {
  holder: string;
  grant: () => void;
}

export class BusyError extends Error {
  override readonly name = 'BusyError';
}

/**
 * Returns a share of the process's memory limit, or undefined if it has none. `process.constrainedMemory()` reports the
 * absence of a limit as 0 or as a huge number.
 */
export function shareOfMemoryLimit(share: number): number | undefined {
  const limitBytes = process.constrainedMemory();
  return limitBytes > 0 && Number.isSafeInteger(limitBytes) ? Math.floor(limitBytes * share) : undefined;
}

/**
 * Limits the memory that all transfers use together. Reservations are granted in order of arrival.
 *
 * There are two kinds of transfer: those of a state, and all others. A namespace may use at most half of the budget for
 * each kind. So a namespace with many slow transfers of one kind still leaves room for other namespaces.
 *
 * Never wait for a reservation while you hold another reservation, because that can deadlock.
 */
export class MemoryBudget {
  readonly limitBytes: number;
  private used = 0;
  private readonly usedBy = new Map<string, number>();
  private readonly queue = new Set<Request>();

  constructor(limitBytes = shareOfMemoryLimit(SHARE_OF_MEMORY) ?? WITHOUT_LIMIT_BYTES) {
    this.limitBytes = limitBytes;
  }

  get usedBytes(): number {
    return this.used;
  }

  get waiting(): number {
    return this.queue.size;
  }

  /** Waits until the memory is available, and returns a function that releases it. Call that function exactly once. */
  reserve(reservation: Reservation): Promise<() => void> {
    const { namespace, isState, maxWaiting = Infinity, signal } = reservation;
    // Count a reservation as at most half of the budget. A larger reservation would have to wait for nearly all other
    // transfers to end, and would meanwhile block the reservations queued behind it.
    const bytes = Math.min(reservation.bytes, this.limitBytes / 2);
    const holder = `${namespace} ${String(isState)}`;
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const leave = (error: Error): void => {
        signal?.removeEventListener('abort', onAbort);
        this.queue.delete(request);
        reject(error);
        this.grant();
      };
      const onAbort = (): void => leave(signal?.reason as Error);
      const grant = (): void => {
        signal?.removeEventListener('abort', onAbort);
        this.add(holder, bytes);
        resolve(() => {
          this.add(holder, -bytes);
          this.grant();
        });
      };
      const request = { ...reservation, bytes, holder, grant };
      signal?.addEventListener('abort', onAbort);
      this.queue.add(request);
      this.grant();
      if (this.queue.has(request) && this.queue.size > maxWaiting)
        leave(new BusyError('the control plane has no memory for another transfer just now'));
    });
  }

  async run<T>(reservation: Reservation, work: () => Promise<T>): Promise<T> {
    const release = await this.reserve(reservation);
    try {
      return await work();
    } finally {
      release();
    }
  }

  private grant(): void {
    const atTheirShare = new Set<string>();
    let onlyState = false;
    for (const request of this.queue) {
      const { holder, bytes, isState } = request;
      const own = this.usedBy.get(holder) ?? 0;
      if (own > 0 && own + bytes > this.limitBytes / 2) atTheirShare.add(holder);
      if (atTheirShare.has(holder) || (onlyState && !isState)) continue;
      const room = isState ? this.limitBytes : this.limitBytes * (1 - SHARE_FOR_STATE);
      if (this.used + bytes > room) onlyState = true;
      else if (this.queue.delete(request)) request.grant();
    }
  }

  private add(holder: string, bytes: number): void {
    const own = (this.usedBy.get(holder) ?? 0) + bytes;
    this.used += bytes;
    if (own > 0) this.usedBy.set(holder, own);
    else this.usedBy.delete(holder);
  }
}
