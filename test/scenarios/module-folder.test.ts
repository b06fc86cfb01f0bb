import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { httpBackend } from '../support/http-backend';
import { Machine } from '../support/machine';
import { autoStack, list, names, TRIVIAL } from '../support/stacks';

it('shows a plan the same files in its folder as the apply will see', async () => {
  const machine = new Machine();
  const module = 'resource "terraform_data" "a" { input = fileset(path.module, "*") }';
  const stacks = ['tofu', 'terraform'].map((name) => autoStack(name, module, { engine: { name } }));
  const { code, stdout } = await machine.once(list(...stacks));
  expect(code, stdout).toBe(0);
});

it("finds a backend's settings when spec.path is a symlink to a deeper folder", async () => {
  const machine = new Machine();
  const backend = await httpBackend();
  const source = join(machine.dir, 'source');
  mkdirSync(source);
  machine.write('source/releases/v1/main.tf', `terraform {\n backend "http" {}\n}\n${TRIVIAL}`);
  machine.write('source/releases/v1/terragrunt.hcl', '');
  symlinkSync('releases/v1', join(source, 'current'));
  const stack = (name: string, engine: object) =>
    autoStack(name, '', {
      source: { directory: source },
      path: 'current',
      engine,
      backend: { config: { address: `${backend.url}/${name}` } },
    });
  const { code, stdout } = await machine.once(
    list(stack('app', {}), stack('terraform', { name: 'terraform' }), stack('unit', { terragrunt: {} })),
  );
  expect(code, stdout).toBe(0);
  expect([...backend.states.values()].map((state) => names(JSON.parse(state)))).toEqual([['a'], ['a'], ['a']]);
});
