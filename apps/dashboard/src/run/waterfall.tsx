import type { ResourceItem } from '@terrapulse/api';
import { formatDuration } from '@terrapulse/api/reasons';
import type { ShownStatus } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';
import { useNow } from '../browser';
import type { Tone } from '../parts/badges';
import { Empty } from '../parts/states';
import { visible } from '../text';

interface Span {
  label: string;
  detail?: string;
  tone: Tone;
  /** Unset for a resource that has not begun. */
  from?: number;
  to: number;
}

/** From a time to a share of the width. */
type Scale = (time: number) => number;

const TONES: Record<ResourceItem['state'], Tone> = {
  Pending: 'quiet',
  Running: 'busy',
  Applied: 'good',
  Failed: 'bad',
  Tainted: 'bad',
  Destroyed: 'warn',
  Deposed: 'warn',
  Forgotten: 'warn',
  Imported: 'warn',
  Moved: 'warn',
  Unknown: 'warn',
};

export function Waterfall({ status }: { status: ShownStatus }): ReactNode {
  const now = useNow(500);
  const { timeline, resources, finishedAt, phase } = status;
  const time = (text = finishedAt): number => (text ? Date.parse(text) : now);
  const stages = timeline.map(({ stage, startedAt, finishedAt: endedAt }, index): Span => {
    const isLast = index === timeline.length - 1;
    const tone =
      stage === 'approval' ? 'warn' : !endedAt && !finishedAt ? 'busy' : isLast && phase === 'Failed' ? 'bad' : 'quiet';
    return { label: stage, tone, from: time(startedAt), to: time(endedAt) };
  });
  const items = (resources?.items ?? [])
    .map(({ address, action, state, startedAt, finishedAt: endedAt }): Span => {
      const from = startedAt === undefined ? undefined : time(startedAt);
      return {
        label: address,
        detail: `${action}, ${state.toLowerCase()}`,
        tone: TONES[state],
        from,
        to: time(endedAt),
      };
    })
    .sort((a, b) => (a.from ?? Number.MAX_VALUE) - (b.from ?? Number.MAX_VALUE));
  if (stages.length === 0) return <Empty title="It has not begun" />;
  const place = scaleOf(stages);
  return (
    <section className="card waterfall" aria-label="Timeline">
      <h2>Stages</h2>
      {stages.map((span, index) => (
        <Bar key={index} span={span} place={place} />
      ))}
      {resources && items.length > 0 && (
        <h2>
          Resources{' '}
          <span className="muted">
            · {resources.applied} of {resources.total} done{items.length < resources.total && `, ${items.length} shown`}
          </span>
        </h2>
      )}
      {items.map((span) => (
        <Bar key={`${span.label} ${span.detail ?? ''}`} span={span} place={place} />
      ))}
    </section>
  );
}

/** A wait for approval can be days, so it gets a tenth at most. */
function scaleOf(stages: Span[]): Scale {
  const start = stages[0]?.from ?? 0;
  const length = ({ from = 0, to }: Span): number => Math.max(0, to - from);
  const work = Math.max(
    1,
    stages.reduce((sum, span) => sum + (span.label === 'approval' ? 0 : length(span)), 0),
  );
  const waits = stages.filter((span) => span.label === 'approval' && length(span) > work / 9);
  const squeezed = (time: number): number =>
    waits.reduce(
      (at, wait) => at - Math.min(Math.max(time - (wait.from ?? 0), 0), length(wait)) * (1 - work / 9 / length(wait)),
      time - start,
    );
  const whole = Math.max(1, squeezed(stages.at(-1)?.to ?? start));
  return (time) => Math.min(Math.max(squeezed(time) / whole, 0), 1);
}

function Bar({ span: { label, detail, tone, from, to }, place }: { span: Span; place: Scale }): ReactNode {
  return (
    <div className="span">
      <span className="name" title={visible(label)}>
        {visible(label)} <span className="muted">{detail && `· ${detail}`}</span>
      </span>
      <span className="lane">
        {from !== undefined && (
          <span
            className={`bar ${tone}`}
            style={{ left: `${place(from) * 99.5}%`, width: `${(place(to) - place(from)) * 99.5}%` }}
          />
        )}
      </span>
      <span className="when">{from !== undefined && formatDuration(to - from)}</span>
    </div>
  );
}
