export * from './forge';
export * from './forge-error';
export { locateForge, type ForgeAddress } from './locate';
export * from './open';
