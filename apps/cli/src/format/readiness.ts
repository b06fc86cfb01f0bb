import { findCondition, keyOf, type Notifier, type Policy, type RunnerPool } from '@terrapulse/api';
import { paint, sanitize } from '../io/terminal';
import { layOut, type Section } from './sections';

/** Returns the output of `why` for a kind whose status is mainly a Ready condition and a failure. */
export function explainReadiness(object: RunnerPool | Policy | Notifier): string {
  const title = `${object.kind} ${keyOf(object.metadata)}`;
  const ready = findCondition(object.status, 'Ready');
  if (!ready) return `No control plane has looked at ${title} yet. Check with \`terrapulse doctor\`.`;
  const { failure, observedGeneration } = object.status ?? {};
  const isOutdated = observedGeneration !== object.metadata.generation;
  const sections: Section[] = [
    ['Edited', [isOutdated ? 'The control plane has not seen the latest edit yet.' : undefined]],
    [failure ? 'Cause' : 'Status', [ready.message]],
    ['Evidence', failure?.evidence ?? []],
    ['Fix', [failure?.hint]],
    ['Rules', object.kind === 'Policy' ? (object.status?.rules ?? []) : []],
  ];
  const colour = ready.status === 'True' ? 'green' : ready.status === 'False' ? 'red' : 'yellow';
  const headline = `${paint('bold', title)}: ${paint(colour, sanitize(ready.reason))}`;
  return [headline, '', ...sections.flatMap(layOut)].join('\n');
}
