export { setOfFollower, StackSetController, type StackSetControllerOptions } from './controller';
export { scanSource } from './scan/scan';
export { wakeSetsOnChanges } from './wake';
