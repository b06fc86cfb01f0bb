// The types of the API's responses that every page uses.

/** The body of an error response. */
export interface Problem {
  /** `unauthorized` means that the access token is wrong. `unavailable` means that the store cannot be reached. */
  kind: 'unauthorized' | 'forbidden' | 'missing' | 'unavailable' | 'refused' | 'failed';
  message: string;
}

/** One event of the stream at `/api/changes`. */
export interface Notice {
  /**
   * The topics that have changed. A response's header `topics` lists those that it depends on. `everything` means that
   * changes may have been missed, and `access` means that the person's permissions have changed.
   */
  changed: string[] | 'everything' | 'access';
  /** Why the server itself may be missing changes. */
  problem?: Problem;
}

export interface StorageView {
  /**
   * Why status updates cannot be stored at the moment, for example because the disk is full. While this is set, every
   * status on the page may be out of date.
   */
  warning?: string;
}

export interface Session {
  /** The name of the cluster's context, or the local data directory. */
  target: string;
  user: string;
}

export interface Heartbeat {
  connected: boolean;
  /** The time since the last heartbeat, measured when the server sent this response. */
  silentMs: number;
  /** If `silentMs` exceeds this, a heartbeat has been missed. */
  lateAfterMs?: number;
  /** True if the runner has not connected since the control plane started. `silentMs` then counts from that start. */
  unheard?: boolean;
  memoryBytes?: number;
}
