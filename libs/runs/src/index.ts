export * from './run-controller';
export { lateUploads } from './uploads';
