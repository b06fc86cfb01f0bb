export * from './approval';
export * from './requests';
