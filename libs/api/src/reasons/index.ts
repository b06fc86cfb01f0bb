// The agent's whole view of `api`: nothing here may load zod.
export * from '../text';
export * from './catalogue';
export * from './failure';
export * from './repairs';
export * from './restore-check';
export * from './recovery-verdicts';
