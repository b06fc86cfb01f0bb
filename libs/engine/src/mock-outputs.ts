import { mkdir, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { hclValue, isRecord } from '@terrapulse/api/reasons';

type Values = Record<string, unknown>;

/** What `terragrunt render --json` prints, as far as we read it. */
export interface Rendered {
  dependency?: Record<string, DependencyBlock> | null;
  inputs?: Record<string, Values> | null;
}

interface DependencyBlock {
  config_path: string;
  enabled: boolean | null;
  skip: boolean | null;
  mock_outputs: Values | null;
  mock_outputs_merge_with_state: boolean | null;
  mock_outputs_merge_strategy_with_state: string | null;
}

export interface MockUse {
  dependency: string;
  path: string;
  /** The outputs that would come from `mock_outputs`. */
  outputs: string[];
  /** The block never reads real ones, so waiting will not help. */
  always: boolean;
}

const NONE = 'terrapulse_no_outputs';

/**
 * Finds the dependencies whose mock outputs would reach a plan. Terragrunt logs some such cases, and says nothing of
 * mocks that it merges, so a unit of our own asks it for the real outputs.
 */
export async function findMockUse(
  unitDir: string,
  probeDir: string,
  render: (dir: string) => Promise<Rendered>,
): Promise<MockUse[]> {
  const mocked = Object.entries((await render(unitDir)).dependency ?? {}).filter(
    ([, block]) => Object.keys(block.mock_outputs ?? {}).length > 0,
  );
  const isRead = (block: DependencyBlock): boolean => block.enabled !== false && !block.skip;
  const asked = mocked.filter(([, block]) => isRead(block));
  const blocks = asked.map(
    ([, { config_path: path }], index) =>
      `dependency "d${index}" {\n  config_path = ${hclValue(resolve(unitDir, path))}\n  mock_outputs = { ${NONE} = true }\n}\n`,
  );
  const inputs = asked.map(([name], index) => `  ${hclValue(name)} = dependency.d${index}.outputs\n`);
  await mkdir(probeDir, { recursive: true });
  await writeFile(join(probeDir, 'terragrunt.hcl'), `${blocks.join('')}inputs = {\n${inputs.join('')}}\n`);
  const real = asked.length > 0 ? (await render(probeDir)).inputs : undefined;
  return mocked.flatMap(([dependency, block]) => {
    const outputs = mockedOutputs(block, real?.[dependency]);
    return outputs.length > 0 ? [{ dependency, path: block.config_path, outputs, always: !isRead(block) }] : [];
  });
}

function mockedOutputs(block: DependencyBlock, real: Values | undefined): string[] {
  const mocks = block.mock_outputs ?? {};
  if (!real || NONE in real) return Object.keys(mocks);
  const strategy =
    block.mock_outputs_merge_strategy_with_state ?? (block.mock_outputs_merge_with_state ? 'shallow' : 'no_merge');
  return strategy === 'no_merge' ? [] : missingFrom(real, mocks, strategy !== 'shallow');
}

function missingFrom(real: Values, mocks: Values, deep: boolean): string[] {
  return Object.entries(mocks).flatMap(([key, mock]) => {
    const value = real[key];
    if (value === undefined || value === null) return [key];
    return deep && isRecord(value) && isRecord(mock)
      ? missingFrom(value, mock, true).map((inner) => `${key}.${inner}`)
      : [];
  });
}
