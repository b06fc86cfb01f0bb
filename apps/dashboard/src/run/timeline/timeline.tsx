import type { ShownStatus } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';
import { useNow } from '../../browser';
import { Empty } from '../../components/loading';
import { Bar, scaleOf, type Span } from './bars';
import { Resources } from './resources';

export function Timeline({ path, uid, status }: { path: string; uid: string; status: ShownStatus }): ReactNode {
  const now = useNow(500);
  const { timeline, resources, finishedAt, phase } = status;
  const time = (text = finishedAt): number => (text ? Date.parse(text) : now);
  const stages = timeline.map(({ stage, startedAt, finishedAt: endedAt }, index): Span => {
    const isLast = index === timeline.length - 1;
    const tone =
      stage === 'approval' ? 'warn' : !endedAt && !finishedAt ? 'busy' : isLast && phase === 'Failed' ? 'bad' : 'quiet';
    return { label: stage, tone, from: time(startedAt), to: time(endedAt) };
  });
  if (stages.length === 0) return <Empty title="It has not begun" />;
  const scale = scaleOf(stages);
  return (
    <section className="card waterfall" aria-label="Timeline">
      <h2>Stages</h2>
      {stages.map((span, index) => (
        <Bar key={index} span={span} scale={scale} />
      ))}
      {resources && resources.items.length > 0 && (
        <Resources path={path} uid={uid} progress={resources} end={time()} scale={scale} />
      )}
    </section>
  );
}
