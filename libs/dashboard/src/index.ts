export type { Access, Caller } from './caller';
export { Dashboard } from './dashboard';
export type { Watched } from './objects/shared-cache';
