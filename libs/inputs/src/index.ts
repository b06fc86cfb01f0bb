export { basisOf } from './basis';
export { readFluxSource } from './flux/fetcher';
export type { GitMerges, Merge, MergeRequest } from './git/merges';
export * from './inputs';
export { moduleNameOf } from './module/name';
export { affects } from './module/root-module';
export type { ResolvedInputs } from './resolver';
export { credentialIn, sourceCredentialOf } from './settings/environment';
export { repositoryOf } from './sources';
