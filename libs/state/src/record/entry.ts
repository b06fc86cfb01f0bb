import { randomUUID } from 'node:crypto';
import { changes, timestamp, type Run } from '@terrapulse/api';
import { z } from 'zod';

const MAX_TARGETS = 10;

/**
 * One line of `terrapulse history`. Entries are visible to users who have no access to Secrets. So an entry contains no
 * error message, because a message could quote a secret.
 */
export const historyEntry = z.object({
  /** The Run's uid, or a random id for an edit of the state. */
  id: z.string(),
  /** `apply`, `destroy`, or a command such as `state push`. */
  action: z.string(),
  /** Who approved the apply, or made the edit. */
  by: z.string(),
  startedAt: z.string(),
  finishedAt: z.string().optional(),
  /** The Run's last phase, or `Unknown`. `terrapulse history` also shows a running apply, as `Applying`. */
  outcome: z.string(),
  reason: z.string().optional(),
  run: z.string().optional(),
  trigger: z.string().optional(),
  revision: z.string().optional(),
  /** The URL of the merged pull request that the plan was compared with. */
  pullRequest: z.string().optional(),
  planId: z.string().optional(),
  /** The resource addresses that the plan was limited to. */
  targets: z.array(z.string()).optional(),
  /** For `state mv`, `rm` and `import`: the first addresses that the command was given. */
  addresses: z.array(z.string()).optional(),
  /** For those commands: the id under which `terrapulse state history` lists the state as it was before. */
  versionBefore: z.string().optional(),
  /** The counts of changes in the plan, whether or not all were applied. */
  changes: changes.optional(),
  /** For an apply that did not succeed, the number of resources that it is known to have finished. */
  resourcesDone: z.int().optional(),
  /** The serial of the state after the apply or edit. */
  serial: z.int().optional(),
});
export type HistoryEntry = z.infer<typeof historyEntry>;
export type StartedEntry = Omit<HistoryEntry, 'outcome'>;

/** Returns the fields of a Run's entry that are known when its apply starts. */
export function entryAtStart({ metadata, status }: Run): StartedEntry {
  const { approver = '', destroy, options, trigger, revision, plan, job } = status ?? {};
  const command = options?.stateCommand;
  return {
    id: metadata.uid,
    action: command ? `state ${command.name}` : destroy || options?.destroy ? 'destroy' : 'apply',
    by: approver,
    startedAt: job?.kind === 'Apply' ? job.assignedAt : timestamp(Date.now()),
    run: metadata.name,
    trigger,
    revision,
    pullRequest: plan?.review?.pullRequest,
    planId: plan?.id,
    targets: options?.targets?.length ? options.targets.slice(0, MAX_TARGETS) : undefined,
    addresses: command?.addresses.slice(0, MAX_TARGETS),
    changes: plan?.changes,
  };
}

/** Returns the entry for a Run that began an apply and has ended. */
export function entryOfRun(run: Run): HistoryEntry {
  const { finishedAt, phase = 'Unknown', failure, state, resources, options } = run.status ?? {};
  const resourcesDone = phase === 'Succeeded' || options?.stateCommand ? undefined : (resources?.applied ?? 0);
  return {
    ...entryAtStart(run),
    finishedAt,
    outcome: phase,
    reason: failure?.reason,
    resourcesDone,
    serial: state?.serial,
  };
}

export function entryOfEdit(command: string, by: string, more: Partial<HistoryEntry> = {}): HistoryEntry {
  const now = timestamp(Date.now());
  return {
    id: randomUUID(),
    action: `state ${command}`,
    by,
    startedAt: now,
    finishedAt: now,
    outcome: 'Succeeded',
    ...more,
  };
}
