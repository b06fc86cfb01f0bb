import { commandFor } from '@terrapulse/text';
import type { StackEvent } from '../events/event';

/** What a message needs to know about where it comes from. */
export interface Origin {
  namespace: string;
  notifier: string;
  /** Unset if there is no dashboard. */
  dashboardUrl: string | undefined;
}

/** A deleted Stack and its Runs are gone once its destroy has been applied. Only its history is left. */
const isGone = ({ type, destroy, trigger }: StackEvent): boolean =>
  type === 'Applied' && destroy === true && trigger !== 'OneOff';

const hasPlanToRead = ({ type, run }: StackEvent): boolean =>
  run !== undefined && ['AwaitingApproval', 'Drifted', 'Applied'].includes(type);

/** Returns the dashboard's page for the event, if there is one. */
export function urlOf(event: StackEvent, { namespace, dashboardUrl }: Origin): string | undefined {
  if (dashboardUrl === undefined || isGone(event)) return undefined;
  const path = hasPlanToRead(event) ? ['runs', namespace, event.run ?? ''] : ['stacks', namespace, event.stack];
  return [dashboardUrl.replace(/\/$/, ''), ...path.map(encodeURIComponent)].join('/');
}

/** Returns the command that shows what the dashboard's page would. */
export function commandOf(event: StackEvent, { namespace }: Origin): string {
  const [verb, name] = isGone(event)
    ? ['history', event.stack]
    : hasPlanToRead(event)
      ? ['plan', event.run ?? '']
      : ['why', event.stack];
  return commandFor(verb, { namespace, name }).replaceAll('`', '');
}
