export { Masker, type KnownSecrets } from './masker';
export { credentialsIn, isCredentialName, passwordsInUrls } from './parts';
