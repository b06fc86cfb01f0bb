import type { Changes, RunPhase } from '@terrapulse/api';
import type { StackState } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';

export type Tone = 'bad' | 'warn' | 'busy' | 'good' | 'quiet';

/** In the order in which Stacks are listed: those that need a person first. */
export const STATES: Record<StackState, { label: string; tone: Tone }> = {
  failed: { label: 'Failed', tone: 'bad' },
  approval: { label: 'Needs approval', tone: 'warn' },
  drifted: { label: 'Drifted', tone: 'warn' },
  working: { label: 'Working', tone: 'busy' },
  waiting: { label: 'Waiting', tone: 'quiet' },
  suspended: { label: 'Suspended', tone: 'quiet' },
  ready: { label: 'Ready', tone: 'good' },
};

const PHASES: Record<RunPhase, Tone> = {
  Queued: 'quiet',
  Starting: 'busy',
  Planning: 'busy',
  AwaitingApproval: 'warn',
  Applying: 'busy',
  Succeeded: 'good',
  Failed: 'bad',
  Cancelled: 'quiet',
  Superseded: 'quiet',
};

/** Destructive ones first. */
export const ACTION_TONES = {
  delete: 'bad',
  replace: 'bad',
  forget: 'bad',
  update: 'warn',
  create: 'good',
  import: 'busy',
  move: 'busy',
} satisfies Partial<Record<keyof Changes, Tone>>;
const ACTIONS = Object.keys(ACTION_TONES) as (keyof typeof ACTION_TONES)[];

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function StateBadge({ state }: { state: StackState }): ReactNode {
  return <Badge tone={STATES[state].tone}>{STATES[state].label}</Badge>;
}

export function PhaseBadge({ phase }: { phase: RunPhase }): ReactNode {
  return <Badge tone={PHASES[phase]}>{phase === 'AwaitingApproval' ? 'Awaiting approval' : phase}</Badge>;
}

export function ChangeCounts({ changes }: { changes: Changes }): ReactNode {
  const present = ACTIONS.filter((action) => changes[action] > 0);
  return (
    <span className="counts">
      {present.length === 0 && <span className="muted">no resource changes</span>}
      {present.map((action) => (
        <span key={action} className={ACTION_TONES[action]}>
          {changes[action].toLocaleString('en')} to {action}
        </span>
      ))}
    </span>
  );
}
