import { eventsOf, selects, type Notifier, type Stack } from '@terrapulse/api';
import type { HistoryEntry } from '@terrapulse/state';
import { z } from 'zod';
import { appliedEvent } from './apply-event';
import type { StackEvent } from './event';
import { compareStack, mark, markKeyOf, type FailedRun, type Finding, type Mark } from './stack-events';

/** What a Notifier has noticed so far, whether or not it was selected for a message. */
export const noticed = z.object({
  marks: z.record(z.string(), mark),
  /** An apply that ended before this Unix time in milliseconds is in the past, and is never reported. */
  appliesSince: z.number(),
  /** The end times of the later applies that have been noticed, by the start of their Run's uid. */
  applies: z.record(z.string(), z.number()),
});
export type Noticed = z.infer<typeof noticed>;

/** The limits that keep the stored record within the size of one ConfigMap. */
export const MAX_MARKS = 20_000;
export const MAX_APPLIES = 5000;
const APPLY_ID_LENGTH = 13;

/**
 * Turns Stacks and applies into a Notifier's events, each once. It follows every Stack of the namespace, and applies
 * the spec only to the events. So an edit of the spec or of a Stack's labels replays nothing.
 */
export class Tracker {
  /** Whether anything has been noticed since this was last set to false. */
  hasChanged = false;
  private readonly marks: Map<string, Mark>;
  private readonly applies: Map<string, number>;
  private since: number;

  constructor({ marks, applies, appliesSince }: Noticed) {
    this.marks = new Map(Object.entries(marks));
    this.applies = new Map(Object.entries(applies));
    this.since = appliesSince;
  }

  get appliesSince(): number {
    return this.since;
  }

  toJSON(): Noticed {
    return {
      marks: Object.fromEntries(this.marks),
      applies: Object.fromEntries(this.applies),
      appliesSince: this.since,
    };
  }

  onStack(notifier: Notifier, stack: Stack, failedRun?: FailedRun): Finding[] {
    const key = markKeyOf(stack);
    const before = this.marks.get(key);
    if (!before && this.marks.size >= MAX_MARKS) return [];
    const { mark: after, findings } = compareStack(stack, before, { now: Date.now(), failedRun });
    if (after) this.marks.set(key, after);
    else this.marks.delete(key);
    this.hasChanged ||= after !== before;
    const wanted = findings.filter(({ event }) => isWanted(notifier, event, stack));
    // A Drifted event names the plan that corrects the drift, and says how to approve it.
    const driftPlan = wanted.find(({ event }) => event.type === 'Drifted')?.event.planId;
    return wanted.filter(({ event }) => event.type !== 'AwaitingApproval' || event.planId !== driftPlan);
  }

  onStackGone(stack: Stack): void {
    if (this.marks.delete(markKeyOf(stack))) this.hasChanged = true;
  }

  /** Forgets the Stacks that were deleted while no control plane was watching. */
  keepOnly(stacks: Stack[]): void {
    const present = new Set(stacks.map(markKeyOf));
    for (const key of this.marks.keys()) if (!present.has(key)) this.marks.delete(key);
  }

  /** `stack` is undefined if the Stack no longer exists. A selector then cannot be tested, and does not match. */
  onApply(notifier: Notifier, name: string, stack: Stack | undefined, entry: HistoryEntry): StackEvent | undefined {
    const event = appliedEvent(name, entry);
    const id = entry.id.slice(0, APPLY_ID_LENGTH);
    if (!event || !(Date.parse(event.at) >= this.since) || this.applies.has(id)) return undefined;
    this.applies.set(id, Date.parse(event.at));
    this.hasChanged = true;
    if (this.applies.size > MAX_APPLIES)
      this.forgetAppliesBefore([...this.applies.values()].sort((a, b) => a - b)[MAX_APPLIES / 2] ?? 0);
    return isWanted(notifier, event, stack) ? event : undefined;
  }

  forgetAppliesBefore(time: number): void {
    this.since = Math.max(this.since, time);
    for (const [id, endedAt] of this.applies) if (endedAt < this.since) this.applies.delete(id);
  }
}

function isWanted({ spec }: Notifier, { type }: StackEvent, stack: Stack | undefined): boolean {
  const { matchLabels = {}, matchExpressions = [] } = spec.stackSelector ?? {};
  const selectsAll = Object.keys(matchLabels).length + matchExpressions.length === 0;
  const isSelected = stack ? selects({ matchLabels, matchExpressions }, stack.metadata.labels) : selectsAll;
  return isSelected && eventsOf(spec).includes(type);
}
