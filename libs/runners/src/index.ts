export type { Job, JobOutcome, JobReport, LinkView, UploadSlots } from '@terrapulse/gateway';
export * from './health';
export * from './runners';
export * from './scheduler';
