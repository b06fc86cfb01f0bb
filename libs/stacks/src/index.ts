export * from './stack-controller';
