import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { FailureError, nameSome } from '@terrapulse/api/reasons';
import { explainFailure, findMockUse, type Rendered } from '@terrapulse/engine';
import type { Task } from './task';

/** `get_repo_root()` asks git, which would otherwise fail, or find a checkout that the data directory happens to be in. */
export async function markRepositoryRoot(sourceDir: string): Promise<void> {
  for (const folder of ['objects', 'refs']) await mkdir(join(sourceDir, '.git', folder), { recursive: true });
  await writeFile(join(sourceDir, '.git/HEAD'), 'ref: refs/heads/main\n');
}

/** No plan is made from a Terragrunt dependency's mock outputs, so none can ever be applied. */
export async function refuseMockOutputs({ engine, workspace, progress }: Task): Promise<void> {
  const render = async (dir: string): Promise<Rendered> => {
    const result = await engine.render(dir);
    const json = result.output
      .split('\n')
      .findLast((line) => line.startsWith('{') && line.includes('"terragrunt_version_constraint"'));
    if (result.code !== 0 || json === undefined) throw explainFailure('init', result, progress);
    return JSON.parse(json) as Rendered;
  };
  const uses = await findMockUse(engine.rootDir, join(workspace.root, 'probe'), render);
  const [first] = uses.toSorted((a, b) => Number(b.always) - Number(a.always));
  if (!first) return;
  const { dependency, path, outputs, always } = first;
  throw new FailureError(always ? 'InvalidSpec' : 'DependencyNotReady', {
    stage: 'init',
    message: `Terragrunt would use mock outputs for ${nameSome(outputs)} of dependency "${dependency}" (${path}), so nothing is planned.`,
    hint: always
      ? 'That block never reads real outputs. Take `skip_outputs`, `enabled` or `mock_outputs` out of it, and give such values as inputs.'
      : undefined,
  });
}

/** A `dependency` block in a file that the unit only reads is not in its configuration, and shows only in the log. */
export function refuseLoggedMocks({ progress, workspace }: Task): void {
  if (progress.mockNotice === undefined) return;
  const said = progress.mockNotice.replaceAll(`${workspace.sourceDir}/`, '');
  throw new FailureError('DependencyNotReady', {
    stage: 'plan',
    message: `Terragrunt used mock outputs, so the plan is dropped: ${said}`,
  });
}
