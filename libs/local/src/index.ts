export * from './data-dir';
export * from './disk-space';
export * from './local-platform';
export * from './sqlite-store';
export * from './process-launcher';
