import { findCondition, keyOf, type FolderChange, type FolderProblem, type StackSet } from '@terrapulse/api';
import { paint, sanitize } from '../io/terminal';
import { layOut, type Section } from './sections';

/** Says what a StackSet has found: its folders that need a person and, in a dry run, what it would do. */
export function explainSet({ metadata, spec, status }: StackSet): string {
  const title = `StackSet ${keyOf(metadata)}`;
  const ready = findCondition(status, 'Ready');
  if (!ready) return `No control plane has looked at ${title} yet. Check with \`terrapulse doctor\`.`;
  const { failure, problems = [], changes = [], warnings = [], revision, stacks = 0 } = status ?? {};
  const colour = ready.status === 'True' ? 'green' : ready.status === 'False' ? 'red' : 'yellow';
  const size = spec.dryRun ? `It would have ${stacks} Stacks. Nothing was changed.` : `It has ${stacks} Stacks.`;
  const summary = problems.length > 0 && !failure ? `${size} Some folders need a person.` : ready.message;
  const sections: Section[] = [
    [failure ? 'Cause' : 'Status', [summary]],
    ['Evidence', failure?.evidence ?? []],
    ['Fix', [failure?.hint]],
    ['Scanned', [revision]],
    ...problems.map((problem): Section => [problem.reason, [`${nameOf(problem)}: ${problem.message}`]]),
    ['Warnings', warnings],
    ...changes.map((change): Section => [change.action, linesOf(change)]),
  ];
  return [`${paint('bold', title)}: ${paint(colour, sanitize(ready.reason))}`, ...sections.flatMap(layOut)].join('\n');
}

function nameOf({ path, variant, stack }: FolderProblem | FolderChange): string {
  return [path, variant && `[${variant}]`, stack && `(Stack ${stack})`].filter(Boolean).join(' ');
}

function linesOf(change: FolderChange): (string | undefined)[] {
  const { mode, watchPaths, dependsOn, message } = change;
  const watched = watchPaths ? ['its folder', ...watchPaths].join(', ') : 'the whole source';
  const details = [
    mode && `approval ${mode}; watches ${watched}`,
    dependsOn && `depends on ${dependsOn.join(', ')}`,
    message,
  ];
  return [nameOf(change), ...details.map((line) => line && `  ${line}`)];
}
