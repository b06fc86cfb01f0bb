import { findCondition, formatDuration, importBlock, keyOf, type Run, type Stack } from '@terrapulse/api';
import { findStackOrRun, lastRunOf } from '../lookup';
import { connect, withTargetFlags, type TargetFlags } from '../target';
import { paint, plain, print, table } from '../terminal';

type Section = [label: string, lines: (string | undefined)[]];

const LABEL_WIDTH = 10;

export async function why(name: string, flags: TargetFlags): Promise<number> {
  const target = await connect(flags);
  const object = await findStackOrRun(target, name);
  const run = object.kind === 'Run' ? object : await lastRunOf(target, object);
  print(withTargetFlags(explain(object, run, Date.now()), target));
  return 0;
}

/** One screen: how things stand, then the cause, the evidence, the fix and the timeline. */
export function explain(object: Stack | Run, run: Run | undefined, now: number): string {
  const { failure } = object.status ?? {};
  const stack = object.kind === 'Stack' ? object.status : undefined;
  const condition = findCondition(object.status, object.kind === 'Stack' ? 'Ready' : 'Succeeded');
  const subject = `${object.kind} ${keyOf(object.metadata)}`;
  if (!condition) return `No control plane has looked at ${subject} yet. Check with \`terrapulse doctor\`.`;
  const outdated = stack !== undefined && stack.observedGeneration !== object.metadata.generation;
  const first = stack?.retry && stack.retry.first.message !== failure?.message ? stack.retry.first : undefined;
  const next = findCondition(stack, 'Stalled')
    ? 'Nothing, until the fix is made.'
    : findCondition(stack, 'Reconciling')?.message;
  const imports = object.kind === 'Run' ? (object.status?.inDoubt?.map(importBlock) ?? []) : [];
  const sections: Section[] = [
    [failure ? 'Cause' : 'Status', [condition.message]],
    ['Evidence', failure?.evidence.filter((line) => !imports.includes(line)) ?? []],
    ['Fix', [failure?.hint]],
    ['Imports', imports],
    ['First', [first && `${first.reason}: ${first.message}`]],
    ['Next', [failure && next]],
    ['Suspended', [findCondition(stack, 'Suspended')?.message]],
    ['Drift', [findCondition(stack, 'Drifted')?.message]],
    [
      'Note',
      [outdated ? 'This is about an earlier spec: the control plane has not yet seen the current one.' : undefined],
    ],
    ['Warnings', run?.status?.warnings ?? []],
    ['Run', [run && describeRun(run)]],
    ['Timeline', run ? timelineLines(run, now) : []],
  ];
  const reason = paint(failure ? 'red' : condition.status === 'True' ? 'green' : 'yellow', plain(condition.reason));
  const headline = `${paint('bold', subject)}: ${reason}${failure ? ` in stage ${plain(failure.stage)}` : ''}`;
  return [headline, '', ...sections.flatMap(layOut)].join('\n');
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

function layOut([label, lines]: Section): string[] {
  return lines
    .flatMap((line) => (line ? plain(line).split('\n') : []))
    .map((line, index) => paint('dim', (index === 0 ? label : '').padEnd(LABEL_WIDTH)) + line);
}
