export { CLI } from './bundle';
export * from './engines';
export { installPrometheus } from './prometheus';
export { recordProvoked } from './provoked';
export { capture, ROOT, VERSION, which } from './shell';
