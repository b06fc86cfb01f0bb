import type { MergeOutcome, PullRequestPhase } from '@terrapulse/api';
import type { PreviewRow } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';
import { Badge, type Tone } from '../components/badges';

type Look = [tone: Tone, label: string];

const PHASES: Record<PullRequestPhase, Look> = {
  AwaitingConsent: ['warn', 'Needs consent'],
  Planning: ['busy', 'Planning'],
  Planned: ['good', 'Planned'],
  Failed: ['bad', 'Failed'],
  Merged: ['busy', 'Merged'],
  Finished: ['good', 'Finished'],
};

const PREVIEWS: Record<PreviewRow['state'], Look> = {
  Waiting: ['quiet', 'Waiting'],
  Planning: ['busy', 'Planning'],
  Planned: ['good', 'Planned'],
  Failed: ['bad', 'Failed'],
  Skipped: ['quiet', 'Skipped'],
  Unaffected: ['quiet', 'Unaffected'],
};

const OUTCOMES: Record<MergeOutcome['state'], Look> = {
  Pending: ['quiet', 'Not applied yet'],
  AwaitingApproval: ['warn', 'Needs approval'],
  Applying: ['busy', 'Applying'],
  Applied: ['good', 'Applied'],
  NoChanges: ['good', 'No changes'],
  Failed: ['bad', 'Failed'],
  Overtaken: ['quiet', 'Overtaken'],
  NotApplied: ['quiet', 'Not applied'],
};

export function PullRequestBadge({ phase }: { phase: PullRequestPhase | undefined }): ReactNode {
  const [tone, label]: Look = phase ? PHASES[phase] : ['quiet', 'New'];
  return <Badge tone={tone}>{label}</Badge>;
}

/** Shows how far a preview has got or, after the merge, what its Stack has done with the change. */
export function PreviewBadge({ preview: { state, outcome, isDestructive } }: { preview: PreviewRow }): ReactNode {
  const before: Look = isDestructive && state === 'Planned' ? ['bad', 'Destructive'] : PREVIEWS[state];
  const [tone, label] = outcome ? OUTCOMES[outcome.state] : before;
  return <Badge tone={tone}>{label}</Badge>;
}
