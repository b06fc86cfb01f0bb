export { setOfFollower, StackSetController, type StackSetControllerOptions } from './controller';
export { wakeSetsOnChanges } from './wake';
