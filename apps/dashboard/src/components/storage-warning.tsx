import type { StorageView } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';
import { useLive } from '../api/hooks';
import { Prose } from './prose';

export function StorageWarning(): ReactNode {
  const warning = useLive<StorageView>('storage').data?.warning;
  if (warning === undefined) return null;
  return (
    <p className="notice bad" role="alert">
      <Prose text={warning} />
    </p>
  );
}
