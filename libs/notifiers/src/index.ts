export * from './notifiers';
