import {
  editsState,
  isBlockedBySuspension,
  keyOf,
  waveOf,
  type Changes,
  type Plan,
  type PlanRef,
  type Run,
  type Stack,
} from '@terrapulse/api';
import type { ReadableFiles } from '@terrapulse/storage';
import { commandFor, formatBytes, messageOf } from '@terrapulse/text';
import { MAX_COMPARED_BYTES, type Shaped } from '../text/groups';
import { outlineOf } from '../text/outline';

export interface WaitingPlan extends Shaped {
  ref: PlanRef;
  changes: Changes;
  cautions: string[];
  /** Unset if the plan cannot be shown. A caution then says why. */
  text: string | undefined;
  /** Why an earlier approval of this plan did not apply it. */
  stoppedBecause: string | undefined;
}

export type PlanFiles = Pick<ReadableFiles, 'getPlan'>;

interface Subject {
  stack: Stack;
  run: Run;
  plan: Plan;
}

/** Reads and outlines a Run's plan. A plan that cannot be read is still returned, so that it is not missed. */
export async function readWaitingPlan(subject: Subject, files: PlanFiles): Promise<WaitingPlan> {
  const { stack, run, plan } = subject;
  const { text, problem } = await readText(run, files);
  const outline = text === undefined ? undefined : outlineOf(text, plan.changes);
  const why = (opaque: { why: string }): string => (editsState(run.spec) ? 'It is an edit of the state.' : opaque.why);
  return {
    stack: keyOf(stack.metadata),
    ref: { namespace: run.metadata.namespace, stack: run.spec.stack, run: run.metadata.name, planId: plan.id },
    changes: plan.changes,
    outline,
    text,
    cautions: [
      problem && `${problem} Read it with ${commandFor('plan', run.metadata)}, and approve it by itself.`,
      outline?.type === 'opaque' && `This plan is not compared with others. ${why(outline)}`,
      ...cautionsOf(subject),
    ].filter((caution) => typeof caution === 'string'),
    stoppedBecause: waveOf(run, plan)?.cause,
  };
}

async function readText(run: Run, files: PlanFiles): Promise<{ text?: string; problem?: string }> {
  try {
    const text = await files.getPlan(run);
    if (!text?.trim()) return { problem: 'The text of this plan is missing.' };
    if (text.length <= MAX_COMPARED_BYTES) return { text };
    return { problem: `This plan is over ${formatBytes(MAX_COMPARED_BYTES)}, and too long to show here.` };
  } catch (error) {
    return { problem: `This plan could not be read (${messageOf(error)}).` };
  }
}

function cautionsOf({ stack, run, plan }: Subject): (string | false | undefined)[] {
  const { trigger, destroy, options, recovery } = run.status ?? {};
  return [
    plan.hold !== undefined && `Held: ${plan.hold}`,
    destroy === true && 'Destroys the resources of a Stack that has been deleted.',
    (options?.destroy ?? stack.spec.destroy) === true && "Destroys the Stack's resources.",
    trigger === 'OneOff' && 'Made by a one-off Run, and not by a change to the Stack.',
    recovery && 'Recovers from a killed apply.',
    options?.refreshOnly === true && 'Only refreshes the state.',
    options?.targets?.length ? `Covers only ${options.targets.join(', ')}.` : undefined,
    trigger === 'Drift' && 'Undoes changes that were made outside Terrapulse.',
    isBlockedBySuspension(run, stack) && 'The Stack is suspended, and must be resumed first.',
  ];
}
