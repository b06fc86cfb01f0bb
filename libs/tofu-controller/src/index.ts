export { terraformCrd } from './crd';
export { handBackObjects, releaseObjects } from './drive/release';
export { isSuspendedByObject } from './drive/takeover';
export { driveStacks } from './drive/driver';
export { isBranchPlannerCopy, MIGRATED_ANNOTATION, withoutBookkeeping } from './names';
export { hasApplied, TERRAFORM_GROUP, terraformStatus, TERRAFORMS } from './terraform';
export type { Translation } from './translate/diagnostics';
export { translateTerraform } from './translate/terraform';
export { translateWorkspace, WORKSPACE_API_VERSION } from './translate/workspace';
