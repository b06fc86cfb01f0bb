import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { defineConfig } from 'vitest/config';

const { paths } = JSON.parse(readFileSync(resolve(import.meta.dirname, 'tsconfig.base.json'), 'utf8')).compilerOptions;
const alias = Object.entries<string[]>(paths).map(([name, [file = '']]) => ({
  find: new RegExp(`^${name}$`),
  replacement: resolve(import.meta.dirname, file),
}));

// The time limits only end a test that hangs. No test asserts how fast anything is.
export default defineConfig({
  resolve: { alias },
  test: {
    maxWorkers: 5,
    testTimeout: 120_000,
    hookTimeout: 180_000,
    projects: [
      {
        extends: true,
        test: { name: 'local', include: ['{apps,libs}/*/src/**/*.test.ts', 'test/{local,model}/**/*.test.ts'] },
      },
      { extends: true, test: { name: 'scenarios', include: ['test/scenarios/**/*.test.ts'] } },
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
