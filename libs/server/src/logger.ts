import type { Logger } from '@terrapulse/platform';
import { destination, pino, stdTimeFunctions } from 'pino';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;

/** One JSON object a line, to a file or else to standard output. */
export function createLogger(level: (typeof LOG_LEVELS)[number], file?: string): Logger {
  const options = {
    level,
    base: null,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
  };
  return pino(options, destination({ dest: file ?? 1, sync: true, mode: 0o600 }));
}
