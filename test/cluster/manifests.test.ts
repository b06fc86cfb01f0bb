import { expect, it } from 'vitest';
import { Namespace } from '../support/cluster';
import { list, secret, stackManifest } from '../support/stacks';

it('stores nothing if the API server would refuse one of the objects', async (context) => {
  const namespace = await Namespace.create(context);
  const apply = (...items: object[]) => namespace.cli(['apply', '-f', '-'], JSON.stringify(list(...items)));
  const stack = stackManifest('app', { source: { inline: { 'main.tf': '' } }, suspend: true });
  const mislabelled = { ...stack, metadata: { name: 'other', labels: { team: 'not a label' } } };
  expect((await apply(secret('old', { key: 'before' }))).code).toBe(0);

  const changes = [secret('old', { key: 'after' }), secret('new', { key: 'x' }), stack];
  expect(await apply(...changes, mislabelled)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Nothing was applied\.\nstandard input: .*other.*metadata\.labels/),
  });
  expect((await namespace.get('secrets')).items).toMatchObject([{ data: { key: btoa('before') } }]);
  expect((await namespace.get('stacks')).items).toEqual([]);

  expect((await apply(...changes)).stdout).toMatch(/old configured.*\n.*new created.*\n.*app created/);
});
