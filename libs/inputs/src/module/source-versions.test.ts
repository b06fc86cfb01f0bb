import { expect, it } from 'vitest';
import { sourceVersionsOf } from './source-versions';

const ABOVE = { path: '.opentofu-version', value: '1.8.0' };

it.each([
  ['app/.opentofu-version', '# pinned\n1.9.2\n', '1.9.2'],
  ['app/.opentofu-version', '', ''],
  ['app/.opentofu-version', '\n# to do\n', ''],
  ['app/.tool-versions', 'nodejs 24\nopentofu 1.9.2 1.6.0', '1.9.2'],
  ['app/.tool-versions', 'opentofu\n', ''],
  ['app/.tool-versions', 'nodejs 24\n', undefined],
])('reads %s with %j as %j, and looks further up only if the file is not about OpenTofu', async (path, text, value) => {
  const texts = { [ABOVE.path]: ABOVE.value, [path]: text };
  const files: any = {
    read: async (file: string) => (file in texts ? Buffer.from(texts[file]!) : undefined),
    namedIn: () => [],
    find: async () => [],
  };
  const versions = await sourceVersionsOf({ path: 'app' } as any, { folder: 'app', files: [] } as any, files);
  expect(versions?.['tofu']?.versionFile).toEqual(value === undefined ? ABOVE : { path, value });
});
