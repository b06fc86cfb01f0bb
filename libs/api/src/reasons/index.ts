export * from './catalogue';
export * from './duration';
export * from './failure';
export * from './hcl';
export * from './host';
export * from './shell';
export * from './version';
