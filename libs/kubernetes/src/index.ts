export * from './api-client';
export * from './installation';
export * from './kube-config';
export * from './kubernetes-platform';
export * from './kubernetes-store';
export * from './pod-launcher';
export * from './pod-types';
export * from './reviews';
