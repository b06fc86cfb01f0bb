export * from './notifiers';
export { RecordFile } from './record';
