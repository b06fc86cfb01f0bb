export type { ListenAddress } from '@terrapulse/gateway';
export * from './control-plane';
export * from './logger';
export { Metrics } from './metrics';
export * from './retire';
