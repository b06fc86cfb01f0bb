import type { NotifierRow, PolicyRow, Rows } from '@terrapulse/dashboard/views';
import { count } from '@terrapulse/text';
import type { ReactNode } from 'react';
import { useLive } from '../api/hooks';
import { useTitle } from '../browser';
import { linesOf, StatusCards } from '../components/status-card';
import { Countdown } from '../components/time';

export function PoliciesPage(): ReactNode {
  const policies = useLive<Rows<PolicyRow>>('policies');
  const notifiers = useLive<Rows<NotifierRow>>('notifiers');
  useTitle('Policies');
  return (
    <>
      <h1>Policies</h1>
      <StatusCards
        kind="Policy"
        query={policies}
        factsOf={({ stacks, rules, protect, windows, window }) => ({
          Covers: stacks !== undefined && count(stacks, 'Stack'),
          Rules: rules?.join(', '),
          Protects: protect?.join(', '),
          Windows: linesOf(windows),
          Now: window && <WindowState window={window} />,
        })}
      />
      <h1>Notifiers</h1>
      <StatusCards
        kind="Notifier"
        query={notifiers}
        factsOf={({ format, on }) => ({ Format: format, Reports: on?.join(', ') ?? 'Every event' })}
      />
    </>
  );
}

function WindowState({ window: { open, until } }: { window: NonNullable<PolicyRow['window']> }): ReactNode {
  return (
    <>
      <b className={open ? 'good' : 'warn'}>{open ? 'Applies may start' : 'No apply may start'}</b>
      {until && (
        <>
          {' '}
          until <Countdown time={until} />
        </>
      )}
    </>
  );
}
