export * from './authority';
export * from './certificates';
export { loadDeliveryKey } from './delivery';
export * from './gateway';
export * from './job';
export * from './links';
export type { AgentLink, LinkView } from './agent-link';
