export type { ListenAddress } from '@terrapulse/gateway';
export * from './control-plane';
export * from './telemetry/logger';
export { Metrics } from './telemetry/metrics/metrics';
export type { StorageOptions } from './object-storage';
export * from './uninstall';
export * from './runner-downloads';
