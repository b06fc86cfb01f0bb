export { approveGroup } from './review/approve-group';
export { groupIdOf, listWaitingPlans, reviewOf, type ReviewScope } from './review/list-plans';
export { describeGroup, groupByShape, MAX_COMPARED_BYTES, varyingValues, type Shaped } from './text/groups';
export { outlineOf, type Outline } from './text/outline';
export { planSections } from './text/plan-sections';
export type * from './views';
