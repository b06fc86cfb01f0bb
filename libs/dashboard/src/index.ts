export { callerOf, type Access, type Caller } from './caller';
export { Dashboard } from './dashboard';
export { TokenLogin } from './http/authentication';
export { OidcLogin } from './login/oidc-login';
export { loginSettings } from './login/settings';
export type { Watched } from './objects/shared-cache';
