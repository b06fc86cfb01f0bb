export * from './address';
export * from './credential';
export * from './install';
export * from './refusal';
