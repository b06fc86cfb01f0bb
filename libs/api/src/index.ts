export type { Account, AccountAction, AccountState, Blockers, DriftAccount, StoredAccount } from './account/account';
export * from './account/actions';
export * from './account/build';
export * from './account/read';
export * from './crd/definitions';
export { toCrdSchema, type CrdSchema } from './crd/schema';
export * from './meta/hash';
export * from './meta/names';
export * from './meta/resource';
export * from './notifier/notifier';
export * from './policy/policy';
export * from './policy/spec';
export * from './policy/verdict';
export * from './pool/runner-pool';
export * from './pool/runner-spec';
export * from './pull-request/overview';
export * from './pull-request/pull-request';
export * from './run/approval';
export * from './run/basis';
export * from './run/plan-digest';
export * from './run/recovery';
export * from './run/resource-progress';
export * from './run/run';
export * from './run/spec';
export * from './run/state-command';
export * from './run/status';
export {
  cacheSize,
  duration,
  DURATION_LIMITS,
  FREE_FORM,
  namespaceName,
  objectName,
  stringMap,
  templateProblem,
} from './schema/fields';
export { selects, type LabelSelector } from './schema/label-selector';
export { stateTargetOf, type StateTarget } from './schema/state-target';
export { changes, describeChanges, type Changes, type Condition, type EngineStatus } from './schema/status-fields';
export * from './schema/validate';
export * from './stack-set/check-template';
export * from './stack-set/spec';
export * from './stack-set/stack-set';
export * from './stack-set/template';
export * from './stack/approval';
export * from './stack/dependencies';
export * from './stack/outputs';
export * from './stack/plan-identity';
export { DEFAULT_BACKEND, type BackendSpec } from './stack/spec/backend';
export type { HealthCheck, PlanWebhook } from './stack/spec/checks';
export * from './stack/spec/conventions';
export type { KeyReference, VarsItem, VarsSource } from './stack/spec/inputs';
export type { ForgeKind, PreviewsSpec } from './stack/spec/previews';
export type { FluxSpec, GitSpec, ModuleSpec, SourceSpec } from './stack/spec/source';
export * from './stack/spec/spec';
export * from './stack/stack';
