export * from './stack-controller';
export * from './rivals';
