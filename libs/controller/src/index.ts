export * from './backoff';
export * from './cache';
export * from './expiring-cache';
export * from './keyed-semaphore';
export * from './status-writer';
export * from './work-queue';
