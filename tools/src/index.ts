export { CLI } from './bundle';
export { installClients } from './cluster/programs';
export * from './engines';
export * from './programs';
export { installPrometheus } from './prometheus';
export { recordProvoked } from './provoked';
export { capture, ROOT, VERSION, which } from './shell';
