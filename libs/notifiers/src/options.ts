import type { Notifier, Run, Stack } from '@terrapulse/api';
import type { Cache, StatusWriter } from '@terrapulse/controller';
import type { AddressGuard } from '@terrapulse/credentials';
import type { Logger, Network, Store, Telemetry } from '@terrapulse/platform';
import type { ApplyRecord } from '@terrapulse/state';

export interface NotifiersOptions {
  store: Store;
  /** Grouped by namespace. */
  notifiers: Cache<Notifier>;
  /** Grouped by namespace. */
  stacks: Cache<Stack>;
  runs: Cache<Run>;
  history: Pick<ApplyRecord, 'newestIn'>;
  guard: AddressGuard;
  network: Network;
  /** The address of the dashboard that messages link to. If this is unset, messages give a command instead. */
  dashboardUrl: string | undefined;
  /** Whether to send the collected events on stopping. Set it if no control plane is expected to follow this one. */
  flushesOnStop: boolean;
  writeStatus: StatusWriter<Notifier>;
  logger: Logger;
  telemetry: Telemetry;
  onWatchError: (error: unknown) => void;
}
