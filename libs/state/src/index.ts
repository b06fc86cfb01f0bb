export * from './states';
export type { LockHolder } from './state-lock';
