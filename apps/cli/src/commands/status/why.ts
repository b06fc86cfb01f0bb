import {
  accountOf,
  findCondition,
  keyOf,
  NOTIFIERS,
  POLICIES,
  RUNNER_POOLS,
  STACK_SETS,
  VANISHED_ANNOTATION,
  type Run,
  type Stack,
} from '@terrapulse/api';
import type { Failure } from '@terrapulse/failures';
import { formatDuration } from '@terrapulse/text';
import { connect } from '../../connection/connect';
import { warnIfNotServing } from '../../connection/not-serving-warning';
import { withConnectionFlags } from '../../connection/suggested-commands';
import { accountSections } from '../../format/account';
import { downloadLines } from '../../format/downloads';
import { verdictLines } from '../../format/findings';
import { previewNote, previewsFailureSection, reviewSection } from '../../format/previews';
import { explainReadiness } from '../../format/readiness';
import { recoveryLines } from '../../format/recovery';
import { layOut, type Section } from '../../format/sections';
import { explainSet } from '../../format/stack-set';
import { paint, sanitize, print, table } from '../../io/terminal';
import { requireKind, type Listed } from '../../objects/kinds';
import { findObject, findStackRunOr, lastRunOf, latestRecoveryOf } from '../../objects/lookup';
import type { Connection, ConnectionFlags } from '../../connection/connection';

interface Explanation {
  reason: string;
  failure: Failure | undefined;
  isHealthy: boolean;
  sections: Section[];
}

export async function why(name: string, flags: ConnectionFlags): Promise<number> {
  const connection = await connect(flags);
  const object = await findExplained(connection, name);
  if (object.kind === 'PullRequest')
    throw new Error(`\`terrapulse previews ${object.metadata.name}\` explains a pull request.`);
  if (object.kind !== 'Stack' && object.kind !== 'Run') {
    print(withConnectionFlags(object.kind === 'StackSet' ? explainSet(object) : explainReadiness(object), connection));
    return 0;
  }
  const run = object.kind === 'Run' ? object : await lastRunOf(connection, object);
  const recovery = object.kind === 'Run' ? object : await latestRecoveryOf(connection, object);
  print(withConnectionFlags(explain(object, run, Date.now(), recovery), connection));
  warnIfNotServing(connection, [object]);
  return 0;
}

/** Finds the object that `NAME` or `KIND/NAME` refers to. The second form is for kinds that share a name. */
function findExplained(connection: Connection, given: string): Promise<Listed> {
  const [, word, name] = /^([^/]+)\/([^/]+)$/.exec(given) ?? [];
  if (word !== undefined && name !== undefined) return findObject(connection, requireKind(word).type, name);
  return findStackRunOr<Listed>(connection, given, [STACK_SETS, POLICIES, NOTIFIERS, RUNNER_POOLS]);
}

/** Returns the output of `why`: a headline, followed by the cause, the evidence, the fix and the timeline. */
export function explain(object: Stack | Run, run: Run | undefined, now: number, recovery?: Run): string {
  const title = `${object.kind} ${keyOf(object.metadata)}`;
  const found = object.kind === 'Stack' ? explainStack(object) : explainRun(object);
  if (!found) return `No control plane has looked at ${title} yet. Check with \`terrapulse doctor\`.`;
  const { reason, failure, isHealthy } = found;
  const sections: Section[] = [
    ...found.sections,
    ['Vanished', [object.metadata.annotations?.[VANISHED_ANNOTATION]]],
    reviewSection(run),
    object.kind === 'Stack' ? previewsFailureSection(object) : ['Preview', [previewNote(object)]],
    ['Recovery', recoveryLines(recovery)],
    ['Policies', verdictLines(run?.status?.policy)],
    ['Warnings', run?.status?.warnings ?? []],
    ['Run', [run && describeRun(run)]],
    ['Timeline', run ? timelineLines(run, now) : []],
    ['Downloads', downloadLines(run)],
  ];
  const painted = paint(failure ? 'red' : isHealthy ? 'green' : 'yellow', sanitize(reason));
  const headline = `${paint('bold', title)}: ${painted}${failure ? ` in stage ${sanitize(failure.stage)}` : ''}`;
  return [headline, '', ...sections.flatMap(layOut)].join('\n');
}

function explainStack(stack: Stack): Explanation | undefined {
  const { state, reason, failure, unseen } = accountOf(stack);
  if (unseen === 'Creation') return undefined;
  const cause = failure?.reason === reason ? failure : undefined;
  return { reason, failure: cause, isHealthy: state === 'Ready', sections: accountSections(stack) };
}

function explainRun({ status }: Run): Explanation | undefined {
  const condition = findCondition(status, 'Succeeded');
  if (!condition) return undefined;
  const failure = status?.failure;
  const sections: Section[] = [
    [failure ? 'Cause' : 'Status', [condition.message]],
    ['Evidence', failure?.evidence ?? []],
    ['Fix', [failure?.hint]],
  ];
  return { reason: condition.reason, failure, isHealthy: condition.status === 'True', sections };
}

function describeRun({ metadata, status }: Run): string {
  const engine = status?.engine && `${status.engine.name} ${status.engine.version}`;
  return [
    metadata.name,
    status?.phase,
    status?.revision,
    status?.moduleVersion && `module version ${status.moduleVersion}`,
    engine,
    status?.runner && `runner ${status.runner.name}`,
    status?.approver && `approved by ${status.approver}`,
  ]
    .filter(Boolean)
    .join(', ');
}

function timelineLines({ status }: Run, now: number): string[] {
  const rows = (status?.timeline ?? []).map(({ stage, startedAt, finishedAt }, index, all) => {
    const took = formatDuration((finishedAt === undefined ? now : Date.parse(finishedAt)) - Date.parse(startedAt));
    const failed = status?.phase === 'Failed' && index === all.length - 1;
    return [`${startedAt.slice(11, 19)}Z`, stage, took, failed ? 'failed' : finishedAt === undefined ? 'so far' : ''];
  });
  return rows.length > 0 ? table(rows).split('\n') : [];
}
