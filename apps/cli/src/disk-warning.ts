import { fullDiskWarning, type DataDir } from '@terrapulse/local';
import { plain } from './terminal';

const CHECK_EVERY_MS = 1000;

/** Says on standard error when the data directory's disk is full, and when that is over, for as long as the command runs. */
export function warnOfFullDisk(dataDir: DataDir): void {
  let last: string | undefined;
  const check = (): void => {
    const warning = fullDiskWarning(dataDir);
    if (warning !== last)
      console.error(`terrapulse: ${plain(warning ?? `The disk of ${dataDir.root} has room again.`)}`);
    last = warning;
  };
  check();
  setInterval(check, CHECK_EVERY_MS).unref();
}
