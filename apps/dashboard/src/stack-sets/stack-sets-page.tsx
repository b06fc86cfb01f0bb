import type { FolderProblem } from '@terrapulse/api';
import type { Rows, StackSetRow } from '@terrapulse/dashboard/views';
import { count } from '@terrapulse/text';
import type { ReactNode } from 'react';
import { useLive } from '../api/hooks';
import { useTitle } from '../browser';
import { linesOf, StatusCards } from '../components/status-card';
import { shortRevision } from '../text';

export function StackSetsPage(): ReactNode {
  const query = useLive<Rows<StackSetRow>>('stack-sets');
  useTitle('StackSets');
  return (
    <>
      <h1>StackSets</h1>
      <StatusCards
        kind="StackSet"
        query={query}
        factsOf={({ stacks, revision, problems, warnings }) => ({
          Generates: stacks !== undefined && count(stacks, 'Stack'),
          Revision: revision && shortRevision(revision),
          Problems: linesOf(problems.map(describeProblem)),
          Warnings: linesOf(warnings),
        })}
      />
    </>
  );
}

function describeProblem({ path, variant, reason, message }: FolderProblem): string {
  return `\`${path}\`${variant === undefined ? '' : ` (${variant})`}, ${reason}: ${message}`;
}
