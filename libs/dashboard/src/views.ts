// The types of the API's responses. The page imports this file, so it must export nothing but types.
export type * from '@terrapulse/plan-groups/views';
export type * from './views/common';
export type * from './views/history';
export type * from './views/policies';
export type * from './views/pull-requests';
export type * from './views/runners';
export type * from './views/runs';
export type * from './views/stacks';
