export * from './bytes';
export * from './duration';
export * from './hcl';
export * from './host';
export * from './secrets';
export * from './shell';
export * from './template';
export * from './version';
