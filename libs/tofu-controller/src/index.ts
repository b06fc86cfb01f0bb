export { terraformCrd } from './crd';
export { handBack, letObjectsGo } from './drive/let-go';
export { isSuspendedByObject } from './drive/takeover';
export { driveStacks } from './drive/driver';
export { MIGRATED_ANNOTATION, withoutBookkeeping } from './marks';
export { hasApplied, TERRAFORM_GROUP, terraformSpec, terraformStatus, TERRAFORMS } from './terraform';
export type { Translation } from './translate/remarks';
export { translateTerraform, type Manifest } from './translate/terraform';
export { translateWorkspace, WORKSPACE_API_VERSION } from './translate/workspace';
