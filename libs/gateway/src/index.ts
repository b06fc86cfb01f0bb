export * from './certificates';
export * from './gateway';
export * from './job';
export type { LinkView } from './agent-link';
