import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { capture, ROOT } from '@terrapulse/tools';
import { afterAll, describe, expect, it } from 'vitest';

// These runs of Nx store their project graph in a temporary folder, because the linter's tests may be reading the
// repository's own graph at the same time.
const dataDir = mkdtempSync(join(tmpdir(), 'terrapulse-nx-'));
afterAll(() => rmSync(dataDir, { recursive: true, force: true }));

const nx = (...args: string[]) =>
  capture(join(ROOT, 'node_modules/.bin/nx'), args, {
    env: { ...process.env, NX_WORKSPACE_DATA_DIRECTORY: dataDir, NX_CACHE_DIRECTORY: join(dataDir, 'cache') },
  });

/** Returns what `nx affected -t test` would run after a change to `file`: the suites, and the projects' unit tests. */
async function affectedBy(file: string) {
  const printed = await nx('show', 'projects', '--affected', `--files=${file}`, '--with-target=test', '--json');
  const projects: string[] = JSON.parse(printed).sort();
  const isSuite = (name: string) => name.startsWith('test-');
  return {
    suites: projects.filter(isSuite).map((name) => name.replace('test-', '')),
    units: projects.filter((name) => !isSuite(name)),
  };
}

describe('nx affected', () => {
  const END_TO_END = ['cluster', 'local', 'package', 'parity', 'scenarios'];

  it('selects every suite that runs the agent for a change to the agent', async () => {
    expect(await affectedBy('apps/agent/src/main.ts')).toEqual({ suites: END_TO_END, units: ['agent'] });
  });

  it('selects every suite that runs the agent for a change to the engine library', async () => {
    const { suites, units } = await affectedBy('libs/engine/src/index.ts');
    // The CLI reads plans with this library too, and the model suite depends on the CLI through the tools.
    expect(suites).toEqual([...END_TO_END, 'model'].sort());
    expect(units).toEqual(expect.arrayContaining(['agent', 'engine']));
    expect(units).not.toContain('stacks');
  });

  it('selects only the suites that read the chart for a change to the chart', async () => {
    expect(await affectedBy('apps/control-plane/chart/values.yaml')).toEqual({
      suites: ['cluster', 'local', 'package'],
      units: [],
    });
  });

  it('selects every suite, and both ends of the protocol, for a change to the proto', async () => {
    const { suites, units } = await affectedBy('proto/terrapulse/agent/v1/agent.proto');
    expect(suites).toEqual([...END_TO_END, 'model'].sort());
    expect(units).toEqual(expect.arrayContaining(['agent', 'gateway', 'protocol']));
    expect(units).not.toContain('api');
  });

  it('selects only the suites that read the manual for a change to one of its pages', async () => {
    expect(await affectedBy('docs/install.md')).toEqual({ suites: ['cluster', 'local', 'package'], units: [] });
  });
});

it('has a target that lints each source file, and one that runs each test file', async () => {
  await nx('graph', `--file=${join(dataDir, 'graph.json')}`);
  const { nodes } = JSON.parse(readFileSync(join(dataDir, 'graph.json'), 'utf8')).graph;
  const projects = Object.values<any>(nodes).map(({ data }) => data);
  const isCovered = (file: string, ...targets: string[]) =>
    projects.some((project) => file.startsWith(`${project.root}/`) && targets.some((name) => project.targets?.[name]));
  const listed = await capture('git', ['ls-files', '--cached', '--others', '--exclude-standard']);
  const files = listed.split('\n').filter((file) => /\/.*\.(tsx?|[cm]?js)$/.test(file));
  expect({
    notLinted: files.filter((file) => !isCovered(file, 'lint')),
    notRun: files.filter((file) => file.endsWith('.test.ts') && !isCovered(file, 'test', 'chaos')),
  }).toEqual({ notLinted: [], notRun: [] });
});
