export { terraformCrd } from './crd';
export { handBack, letObjectsGo } from './drive/let-go';
export { isSuspendedByObject } from './drive/takeover';
export { driveStacks } from './drive/driver';
export { MIGRATED_ANNOTATION, withoutBookkeeping } from './marks';
export { hasApplied, TERRAFORM_GROUP, terraformStatus, TERRAFORMS } from './terraform';
export type { Translation } from './translate/remarks';
export { translateTerraform } from './translate/terraform';
export { translateWorkspace, WORKSPACE_API_VERSION } from './translate/workspace';
