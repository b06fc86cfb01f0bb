export * from './address';
export * from './address-guard';
export * from './credential';
export * from './github-app';
export * from './http';
export * from './install';
export * from './refusal';
export * from './request';
