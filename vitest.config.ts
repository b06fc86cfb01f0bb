import { readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { defineConfig } from 'vitest/config';

const { paths } = JSON.parse(readFileSync(resolve(import.meta.dirname, 'tsconfig.base.json'), 'utf8')).compilerOptions;
const alias = Object.entries<string[]>(paths).map(([name, [file = '']]) => ({
  find: new RegExp(`^${name}$`),
  replacement: resolve(import.meta.dirname, file),
}));

const UNIT_AND_LOCAL = ['{apps,libs}/*/src/**/*.test.ts', 'test/{local,model}/**/*.test.ts'];

/** Files share a process, which loads the libraries once. One that mocks a module or reads its peak memory cannot. */
const ALONE = ['apps', 'libs', 'test/local', 'test/model']
  .flatMap((top) => readdirSync(resolve(import.meta.dirname, top), { recursive: true }).map((file) => `${top}/${file}`))
  .filter((file) => file.endsWith('.test.ts'))
  .filter((file) => /vi\.mock\(|maxRSS/.test(readFileSync(resolve(import.meta.dirname, file), 'utf8')));

// The time limits only end a test that hangs. No test asserts how fast anything is.
export default defineConfig({
  resolve: { alias },
  test: {
    maxWorkers: 5,
    isolate: false,
    testTimeout: 120_000,
    hookTimeout: 180_000,
    projects: [
      { extends: true, test: { name: 'alone', include: ALONE, isolate: true } },
      { extends: true, test: { name: 'local', include: UNIT_AND_LOCAL, exclude: ALONE } },
      { extends: true, test: { name: 'scenarios', include: ['test/scenarios/**/*.test.ts'] } },
      {
        extends: true,
        test: { name: 'parity', include: ['test/parity/**/*.test.ts'], maxConcurrency: 6, testTimeout: 600_000 },
      },
      { extends: true, test: { name: 'package', include: ['test/package/**/*.test.ts'] } },
      {
        extends: true,
        test: {
          name: 'cluster',
          include: ['test/cluster/**/*.test.ts'],
          globalSetup: 'test/cluster/install-chart.ts',
          // Some files stop the control plane, or cut its network.
          fileParallelism: false,
          maxConcurrency: 4,
        },
      },
      {
        extends: true,
        test: { name: 'chaos', include: ['test/chaos/**/*.test.ts'], globalSetup: 'test/cluster/install-chart.ts' },
      },
    ],
  },
});
