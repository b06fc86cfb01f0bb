export { CLI } from './bundle';
export * from './engines';
export { capture, ROOT, VERSION, which } from './shell';
