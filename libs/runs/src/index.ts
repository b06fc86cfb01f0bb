export * from './run-controller';
