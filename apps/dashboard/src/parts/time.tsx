import { formatDuration } from '@terrapulse/api/reasons';
import type { ReactNode } from 'react';
import { useNow } from '../browser';

export function Ago({ time }: { time: string }): ReactNode {
  const ms = useNow(5000) - Date.parse(time);
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {ms < 5000 ? 'just now' : `${formatDuration(Math.round(ms / 1000) * 1000).replace(/^(\d+[a-z])\d.*/, '$1')} ago`}
    </time>
  );
}

export function Took({ startedAt, finishedAt }: { startedAt: string; finishedAt?: string }): ReactNode {
  const now = useNow();
  return formatDuration((finishedAt ? Date.parse(finishedAt) : now) - Date.parse(startedAt));
}
