export type { Job, JobOutcome, JobReport, LinkView } from '@terrapulse/gateway';
export * from './health';
export * from './runners';
export * from './scheduler';
